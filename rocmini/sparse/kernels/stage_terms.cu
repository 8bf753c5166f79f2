// The terms of a transposed product, computed in the order of CSR and stored in buckets of columns.
#include "sparse/kernels/entries.cuh"

KERNEL(const Value* __restrict__ data, const Sum* __restrict__ x, Sum* __restrict__ terms,
       const Index* __restrict__ rows, const Index* __restrict__ places, i64 x_stride,
       i64 entries) {
  const i64 first = i64(blockIdx.x) * THREADS * ROUNDS + threadIdx.x;
  UNROLL for (int round = 0; round < ROUNDS; round++) {
    const i64 at = smaller(first + round * THREADS, entries - 1);  // spare threads redo the last
    const Sum factor = x[load_once(rows + at) * x_stride];
    terms[load_once(places + at)] = coefficient(load_once(data + at)) * factor;
  }
}
