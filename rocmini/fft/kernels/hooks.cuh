// Everything that happens to a value between memory and the transform.
#include "runtime/kernels/layout.cuh"
#include "twiddle/kernels/large_table.cuh"

enum Stream { SOURCE, OUT, PHASE };

struct Job {
  i64 lines, load_stride, store_stride, backwards, lookahead;
};

// A position along a line is a thread's part plus a constant, so that addresses are cheap.
struct Loader {
  const Loaded* line;
  i64 stride;
  Real sign;  // -1 conjugates: an inverse is the forward transform between two conjugations

  DEVICE Z operator()(u32 position, u32 constant) const {
    const i64 step = UNIT_LOAD ? 1 : stride;
    const Z z = Z((line + position * step)[constant * step]);
    return {z.re, sign * z.im};
  }
};

struct Storer {
  Z* line;
  i64 stride;
  Real scale, signed_scale;

  DEVICE void operator()(u32 position, u32 constant, Z z) const {
    const i64 step = UNIT_STORE ? 1 : stride;
    (line + position * step)[constant * step] = Z(scale * z.re, signed_scale * z.im);
  }
};

// values[j] *= w^(phase * (first + j * step)), from few lookups: j is split into two digits.
template <int R>
DEVICE void apply_twiddles(Z* values, const Z* __restrict__ table, u32 phase, u32 first, u32 step) {
  const auto power = [&](u32 k) { return large_twiddle<TWIDDLE_DIGITS>(table, phase * k); };
  constexpr int LOW = smaller(R, 4);
  Z low[LOW];
  low[0] = power(first);
  UNROLL for (int j = 1; j < LOW; j++) low[j] = low[0] * power(j * step);
  UNROLL for (int high = 0; high < R; high += LOW) {
    const Z factor = high ? power(high * step) : Z(1);
    UNROLL for (int j = 0; j < LOW && high + j < R; j++)
      values[high + j] = values[high + j] * (high ? low[j] * factor : low[j]);
  }
}
