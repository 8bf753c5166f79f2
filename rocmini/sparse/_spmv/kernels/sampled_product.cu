// out[e] is the sum over k of u[rows[e], k] * conj(v[columns[e], k]). LANES lanes share an entry,
// and each such group has IN_FLIGHT entries.

using Items = Pack<Sum, PACK>;
using ItemsWord = Word<sizeof(Items)>;  // AMD would keep an array of structs in scratch

KERNEL(const ItemsWord* __restrict__ u, const ItemsWord* __restrict__ v,
       const Index* __restrict__ rows, const Index* __restrict__ columns, Sum* __restrict__ out,
       i64 entries, i64 packs) {
  constexpr u32 GROUPS = THREADS / LANES;
  const u32 lane = threadIdx.x % LANES;
  const i64 first = i64(blockIdx.x) * (GROUPS * IN_FLIGHT) + threadIdx.x / LANES;
  Index row[IN_FLIGHT], column[IN_FLIGHT];
  Sum sums[IN_FLIGHT];
  UNROLL for (int i = 0; i < IN_FLIGHT; i++) {
    const i64 entry = smaller(first + i * GROUPS, entries - 1);
    row[i] = rows[entry], column[i] = columns[entry], sums[i] = Sum(0);
  }
  NO_UNROLL for (i64 k = lane; k < packs; k += LANES) {
    ItemsWord left[IN_FLIGHT], right[IN_FLIGHT];
    UNROLL for (int i = 0; i < IN_FLIGHT; i++)
      left[i] = u[row[i] * packs + k], right[i] = v[column[i] * packs + k];
    UNROLL for (int i = 0; i < IN_FLIGHT; i++) {
      const Items a = same_bits<Items>(left[i]), b = same_bits<Items>(right[i]);
      UNROLL for (int j = 0; j < PACK; j++) sums[i] = sums[i] + a.item[j] * conjugate(b.item[j]);
    }
  }
  UNROLL for (int i = 0; i < IN_FLIGHT; i++) {
    const Sum sum = sum_lanes(sums[i], LANES);
    if (lane == 0 && first + i * GROUPS < entries) out[first + i * GROUPS] = sum;
  }
}
