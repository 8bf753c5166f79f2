// Modified Gram-Schmidt on each aggregate's modes, in place. A group of 2^lane_bits lanes shares an
// aggregate, and each lane keeps to its own rows. Aggregate 0, the rows left over, is skipped.
#include "sparse/linalg/_problem/kernels/scalars.cuh"

DEVICE double squared(Wide x) { return real_part(conjugate(x) * x); }

KERNEL(const Index* __restrict__ order, const Index* __restrict__ edges, i64 groups, i64 lane_bits,
       i64 width, i64 rows, double noise, double limit, Value* basis, Value* __restrict__ factors,
       bool* __restrict__ is_kept) {
  const int lanes = 1 << lane_bits, lane = threadIdx.x & (lanes - 1);
  const i64 group = grid_thread(THREADS) >> lane_bits;
  const bool exists = group < groups, is_used = exists && group > 0, writes = exists && lane == 0;
  const i64 first = is_used ? edges[group] + lane : 0, end = is_used ? edges[group + 1] : 0;
  const auto dot = [&](const Value* x, const Value* y) {
    Wide sum = 0;
    for (i64 at = first; at < end; at += lanes)
      sum = sum + conjugate(Wide(x[order[at]])) * Wide(y[order[at]]);
    return shuffle_from(sum_lanes(sum, lanes), threadIdx.x % WAVE - lane);
  };
  const auto unless_noise = [&](Wide x, double scale) {
    return x * double(squared(x) > noise * scale);
  };
  for (i64 j = 0; j < width; j++) {
    Value *mode = basis + j * rows, *factor = factors + (j * groups + group) * width;
    const double before = real_part(dot(mode, mode));
    for (i64 i = 0; i < j; i++) {
      const Value* earlier = basis + i * rows;
      const Wide overlap = unless_noise(dot(earlier, mode), before);
      for (i64 at = first; at < end; at += lanes) {
        const Wide item = Wide(mode[order[at]]), rest = item - overlap * Wide(earlier[order[at]]);
        mode[order[at]] = Value(unless_noise(rest, squared(item)));
      }
      if (writes) factor[i] = Value(overlap);
    }
    const double square = j ? real_part(dot(mode, mode)) : before, length = square_root(square);
    const double inverse = square > limit * before ? 1 / length : 0;
    for (i64 at = first; at < end; at += lanes)
      mode[order[at]] = Value(Wide(mode[order[at]]) * inverse);
    if (writes) factor[j] = Value(length), is_kept[group * width + j] = inverse > 0;
  }
}
