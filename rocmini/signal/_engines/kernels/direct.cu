// A convolution as sums of products. Terms outside the signal are skipped, so a NaN stays local.
// A thread has ITEMS outputs, which share each tap. The layout has the result's lengths,
// with the slowest axis first.
#include "runtime/kernels/layout.cuh"

constexpr int CHUNK = 64;  // taps that are added up by themselves, which keeps long sums accurate

// Adds the terms of taps low[a] to high[a] along each axis a from AXIS on.
template <int AXIS, int COUNT>
DEVICE void add_terms(Sum (&sums)[COUNT], const Value* const (&signals)[COUNT], i64 back,
                      const Value* __restrict__ taps, const int (&low)[RANK],
                      const int (&high)[RANK], const Shapes& shapes) {
  constexpr bool IS_LAST = AXIS + 1 == RANK;
  NO_UNROLL for (int first = low[AXIS]; first < high[AXIS]; first += IS_LAST ? CHUNK : 1) {
    Sum parts[COUNT];
    UNROLL for (Sum& part : parts) part = 0;
    const i64 behind = back + first * shapes.signal_stride[AXIS];
    if constexpr (IS_LAST) {
      const int count = smaller(CHUNK, high[AXIS] - first);
      _Pragma("unroll 2") for (int t = 0; t < count; t++) {
        const Sum tap = taps[first + t];
        const i64 at = -behind - t * (UNIT_STRIDE ? 1 : shapes.signal_stride[AXIS]);
        UNROLL for (int j = 0; j < COUNT; j++) parts[j] = parts[j] + Sum(signals[j][at]) * tap;
      }
    } else {
      const Value* row = taps + first * shapes.tap_stride[AXIS];
      add_terms<AXIS + 1>(parts, signals, behind, row, low, high, shapes);
    }
    UNROLL for (int j = 0; j < COUNT; j++) sums[j] = sums[j] + parts[j];
  }
}

KERNEL(const Value* __restrict__ signal, const Value* __restrict__ taps, Value* __restrict__ out,
       i64 size, Shapes shapes, Layout layout) {
  const i64 first = i64(blockIdx.x) * THREADS * ITEMS + threadIdx.x;
  const Value* signals[ITEMS];
  int low[ITEMS][RANK], high[ITEMS][RANK];
  bool is_inside = true;
  UNROLL for (int j = 0; j < ITEMS; j++) {
    u64 rest = smaller(first + j * THREADS, size - 1);
    signals[j] = signal;
    UNROLL for (int a = RANK - 1; a >= 0; a--) {
      const u64 index = rest;
      rest = a ? quotient(index, layout.axis[a].length) : 0;
      const i64 position = index - rest * layout.axis[a].length.value + shapes.start[a];
      signals[j] += position * shapes.signal_stride[a];
      low[j][a] = larger<i64>(0, position + 1 - shapes.length[a]);
      high[j][a] = smaller<i64>(shapes.taps[a], position + 1);
      is_inside &= high[j][a] - low[j][a] == shapes.taps[a];
    }
  }
  if (is_inside) {
    Sum sums[ITEMS];
    UNROLL for (Sum& sum : sums) sum = 0;
    const int zeros[RANK] = {};
    add_terms<0>(sums, signals, 0, taps, zeros, shapes.taps, shapes);
    UNROLL for (int j = 0; j < ITEMS; j++)
      if (first + j * THREADS < size) out[first + j * THREADS] = sums[j];
    return;
  }
  NO_UNROLL for (int done = 0; done < ITEMS && first + done * THREADS < size; done++) {
    const Value* const own[1] = {signals[0]};
    Sum sum[1] = {0};
    add_terms<0>(sum, own, 0, taps, low[0], high[0], shapes);
    out[first + done * THREADS] = sum[0];
    // The next output moves to the front, since registers cannot be indexed.
    UNROLL for (int j = 1; j < ITEMS; j++) {
      signals[j - 1] = signals[j];
      UNROLL for (int a = 0; a < RANK; a++) low[j - 1][a] = low[j][a], high[j - 1][a] = high[j][a];
    }
  }
}
