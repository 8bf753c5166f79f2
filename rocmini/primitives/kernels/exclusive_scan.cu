// The prefix sums of `counts`, from 0 to the total. Each wave has `span` consecutive counts.
//
// A first launch, without `totals`, sums each span. Without those sums, every span starts from 0.
#include "primitives/kernels/scan.cuh"

constexpr int IN_FLIGHT = 8;

template <class Count>
DEVICE void load_as(Total (&loaded)[IN_FLIGHT], const void* counts, i64 first, i64 to) {
  UNROLL for (int i = 0; i < IN_FLIGHT; i++)
    loaded[i] = first + i * WAVE < to ? static_cast<const Count*>(counts)[first + i * WAVE] : 0;
}

// One kernel takes every type of count, since a compilation costs far more than the branch.
DEVICE void load(Total (&loaded)[IN_FLIGHT], const void* counts, int bytes, i64 first, i64 to) {
  if (bytes == 1) load_as<u8>(loaded, counts, first, to);
  else if (bytes == 4) load_as<i32>(loaded, counts, first, to);
  else load_as<i64>(loaded, counts, first, to);
}

KERNEL(const void* __restrict__ counts, Total* __restrict__ span_sums, Total* __restrict__ totals,
       i64 count_bytes, i64 size, i64 span) {
  const int lane = threadIdx.x % WAVE;
  const i64 wave = grid_thread(THREADS) / WAVE, from = wave * span, to = smaller(from + span, size);
  if (from >= size) return;
  Total earlier = 0, loaded[IN_FLIGHT];
  NO_UNROLL for (i64 at = totals ? 0 : from, end = !totals ? to : span_sums ? wave : 0; at < end; at += IN_FLIGHT * WAVE) {
    load(loaded, totals ? span_sums : counts, totals ? sizeof(Total) : count_bytes, at + lane, end);
    UNROLL for (Total count : loaded) earlier += count;
  }
  if (span_sums) earlier = shuffle_from(sum_lanes(earlier, WAVE), 0);
  if (!totals) {
    if (lane == 0) span_sums[wave] = earlier;
    return;
  }
  if (wave == 0 && lane == 0) totals[0] = 0;
  NO_UNROLL for (i64 start = from; start < to; start += IN_FLIGHT * WAVE) {
    load(loaded, counts, count_bytes, start + lane, to);
    UNROLL for (int i = 0; i < IN_FLIGHT; i++) {
      if (start + i * WAVE >= to) continue;
      const Total total = earlier + total_in_wave(loaded[i]);
      if (start + i * WAVE + lane < to) totals[start + i * WAVE + lane + 1] = total;
      earlier = shuffle_from(total, WAVE - 1);
    }
  }
}
