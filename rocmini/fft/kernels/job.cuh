// What every FFT kernel is told at run time. steps.py packs it.
#include "runtime/kernels/layout.cuh"
#include "twiddle/kernels/large_table.cuh"

using Z = Complex<Real>;

// As in forms.py. A line is a complex transform between a reader and a writer of some form.
enum Form { COMPLEX, FROM_REAL, TO_REAL, DCT1, DST1, DCT2, DCT3, DCT4 };

// Positions count along the whole line, of which a sweep of a long transform sees every few.
enum Stream { SOURCE, OUT, PHASE, LOAD_POSITION, STORE_POSITION, FILTER, STREAMS };

struct alignas(8) Number {
  Real value;
};

struct Job {
  i64 first_block, direction;             // which lines a launch covers, and in what order
  i64 lines, width, lookahead;
  i64 load_stride, store_stride;          // from one item of a line to the next
  i64 column_stride, row_stride;          // between the lines of a plane, on load and on store
  i64 load_step, store_step;              // from one position of this sweep to the next
  i64 points, extent, chirp_length;       // of the whole line; `extent` items exist in the source
  i64 shift_step, shift_offset;           // the exponents of `Roots::shift`
  Number sign, scale, signed_scale;       // sign -1 conjugates: an inverse is two conjugations
  Number edge, inverse_edge;              // the weights of `orthogonalize`

  DEVICE i64 block() const { return first_block + int(direction) * int(blockIdx.x); }

  // The length of the complex transform, and of the real sequence that it stands for.
  DEVICE u32 length() const { return KNOWN_POINTS ? KNOWN_POINTS : points; }
  DEVICE u32 size() const { return PACKED ? 2 * length() : length(); }
};

// Short lines have a table of each; long ones use the 256-ary table.
struct Roots {
  const Job& job;
  const Z *turns, *shifts;

  DEVICE Z turn(u32 k) const {  // w(2 * length)^k, or w(2 * size)^k for DCT4
    return ROOT_DIGITS ? large_twiddle<ROOT_DIGITS>(turns, k) : turns[k];
  }
  DEVICE Z shift(u32 k) const {  // the phase of a DCT's half-sample shift
    const u32 exponent = k * u32(job.shift_step) + u32(job.shift_offset);
    return ROOT_DIGITS ? large_twiddle<ROOT_DIGITS>(shifts, exponent) : shifts[k];
  }
};

DEVICE Z times_minus_i(Z z) { return {z.im, -z.re}; }
