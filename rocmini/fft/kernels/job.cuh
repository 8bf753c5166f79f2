// What every FFT kernel is told at run time. steps.py packs it.
#include "runtime/kernels/layout.cuh"
#include "twiddle/kernels/large_table.cuh"

using Z = Complex<Real>;

// As in forms.py. A line is a complex transform between a reader and a writer of some form.
enum Form { COMPLEX, FROM_REAL, TO_REAL, DCT1, DST1, DCT2, DCT3, DCT4 };

// Positions count along the whole line, of which a sweep of a long transform sees every few.
enum Stream { SOURCE, OUT, PRE, POST, FILTER, PHASE, LOAD_POSITION, STORE_POSITION, STREAMS };
using Lines = Layout<STREAMS, AXES>;

struct alignas(8) Number {
  Real value;
};

// How a sweep loads, or stores.
struct Side {
  i64 stride, factor_stride;              // from one item of a line to the next
  i64 plane_stride, factor_plane_stride;  // between the lines of a plane
  i64 step;                               // from one position of this sweep to the next
  i64 extent;                             // the items of the whole line that exist in memory
  i64 shift, rest, plane_shift;           // a rotation moves the first `rest` positions by `shift`

  DEVICE u32 rotated(u32 i) const { return i < u32(rest) ? i + u32(shift) : i - u32(rest); }
  DEVICE u32 rotated_line(u32 line, u32 lines) const { return (line + u32(plane_shift)) % lines; }
};

struct Job {
  i64 first_block, direction;             // which lines a launch covers, and in what order
  i64 lines, width, lookahead;
  Side load, store;
  i64 filter_stride;
  i64 points, chirp_length;               // of the whole line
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

// A caller's factor along one line. It keeps its type in memory, and takes the data's precision.
template <class T, bool IS_USED, bool IS_CONTIGUOUS> struct Factor {
  const T* line;
  i64 stride;

  template <class R> DEVICE static Real converted(R factor) { return factor; }
  template <class R> DEVICE static Z converted(Complex<R> factor) { return Z(factor); }

  template <class Value> DEVICE Value operator()(u32 i, Value value) const {
    if constexpr (IS_USED) return value * converted(line[i * (IS_CONTIGUOUS ? 1 : stride)]);
    else return value;
  }
};

DEVICE Z times_minus_i(Z z) { return {z.im, -z.re}; }
