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
      const Value* row = taps + first * int(shapes.tap_stride[AXIS]);
      add_terms<AXIS + 1>(parts, signals, behind, row, low, high, shapes);
    }
    UNROLL for (int j = 0; j < COUNT; j++) sums[j] = sums[j] + parts[j];
  }
}

KERNEL(const Value* __restrict__ signal, const Value* __restrict__ taps, Value* __restrict__ out,
       i64 size, Shapes shapes, Layout layout) {
  const i64 first = i64(blockIdx.x) * THREADS * ITEMS + threadIdx.x;
  int low[RANK], high[RANK];
  bool is_inside = true;
  const auto located = [&](int j) {
    u64 rest = smaller(first + j * THREADS, size - 1);
    i64 offset = 0;
    UNROLL for (int a = RANK - 1; a >= 0; a--) {
      const u64 index = rest;
      rest = a ? quotient(index, layout.axis[a].length) : 0;
      const i64 position = index - rest * layout.axis[a].length.value + shapes.start[a];
      offset += position * shapes.signal_stride[a];
      low[a] = larger<i64>(0, position + 1 - shapes.length[a]);
      high[a] = smaller<i64>(shapes.taps[a], position + 1);
      is_inside &= high[a] - low[a] == int(shapes.taps[a]);
    }
    return signal + offset;
  };
  const Value* signals[ITEMS];
  UNROLL for (int j = 0; j < ITEMS; j++) signals[j] = located(j);
  if (is_inside) {
    Sum sums[ITEMS];
    UNROLL for (Sum& sum : sums) sum = 0;
    UNROLL for (int a = 0; a < RANK; a++) low[a] = 0, high[a] = shapes.taps[a];
    add_terms<0>(sums, signals, 0, taps, low, high, shapes);
    UNROLL for (int j = 0; j < ITEMS; j++)
      if (first + j * THREADS < size) out[first + j * THREADS] = sums[j];
    return;
  }
  NO_UNROLL for (int j = 0; j < ITEMS && first + j * THREADS < size; j++) {
    const Value* const own[1] = {located(j)};
    Sum sum[1] = {0};
    add_terms<0>(sum, own, 0, taps, low, high, shapes);
    out[first + j * THREADS] = sum[0];
  }
}
