// 0, then the running totals of `counts`. Each wave has `span` consecutive counts.
//
// A first launch, without `totals`, sums each span. It is not needed if there is only one.
#include "sparse/_primitives/kernels/scan.cuh"

constexpr int IN_FLIGHT = 8;

template <class T> DEVICE Total sum_in_every_lane(const T* items, i64 from, i64 to) {
  Total sum = 0;
  _Pragma("unroll 8")
  for (i64 at = from + threadIdx.x % WAVE; at < to; at += WAVE) sum += items[at];
  return shuffle_from(sum_lanes(sum, WAVE), 0);
}

template <class Count>
DEVICE void add_up(const Count* __restrict__ counts, i64 size, i64 span,
                   Total* __restrict__ span_sums, Total* __restrict__ totals) {
  const int lane = threadIdx.x % WAVE;
  const i64 wave = grid_thread(THREADS) / WAVE, from = wave * span, to = smaller(from + span, size);
  if (from >= size) return;
  if (!totals) {
    const Total sum = sum_in_every_lane(counts, from, to);
    if (lane == 0) span_sums[wave] = sum;
    return;
  }
  if (wave == 0 && lane == 0) totals[0] = 0;
  Total earlier = wave ? sum_in_every_lane(span_sums, 0, wave) : 0;
  for (i64 start = from; start < to; start += IN_FLIGHT * WAVE) {
    Total loaded[IN_FLIGHT];
    UNROLL for (int i = 0; i < IN_FLIGHT; i++)
      loaded[i] = start + i * WAVE + lane < to ? counts[start + i * WAVE + lane] : 0;
    UNROLL for (int i = 0; i < IN_FLIGHT; i++) {
      if (start + i * WAVE >= to) continue;
      const Total total = earlier + total_in_wave(loaded[i]);
      if (start + i * WAVE + lane < to) totals[start + i * WAVE + lane + 1] = total;
      earlier = shuffle_from(total, WAVE - 1);
    }
  }
}

// One kernel takes every type of count, since a compilation costs far more than the branch.
KERNEL(const void* counts, i64 count_bytes, i64 size, i64 span, Total* span_sums, Total* totals) {
  if (count_bytes == 1) add_up(static_cast<const u8*>(counts), size, span, span_sums, totals);
  else if (count_bytes == 4) add_up(static_cast<const i32*>(counts), size, span, span_sums, totals);
  else add_up(static_cast<const i64*>(counts), size, span, span_sums, totals);
}
