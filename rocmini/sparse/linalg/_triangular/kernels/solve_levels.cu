// Substitution, in place, for each row of x. Rows and columns are numbered in the order of levels.
#include "sparse/linalg/_triangular/kernels/levels.cuh"
#include "sparse/linalg/_triangular/kernels/over.cuh"

constexpr int IN_FLIGHT = 4;

// A null `diagonal` stands for ones.
KERNEL(const Level* __restrict__ levels, i64 count, i64 parts, const Index* __restrict__ indptr,
       const Index* __restrict__ columns, const T* __restrict__ values,
       const T* __restrict__ diagonal, T* x, i64 n) {
  x += blockIdx.x / u32(parts) * n;
  for_rows(levels, count, blockIdx.x % u32(parts), parts, [&](i64 row, int lane, int lanes, bool exists) {
    const i64 stop = exists ? indptr[row + 1] : 0;
    const bool stores = exists && lane == 0;
    const T own = stores ? x[row] : T(0), pivot = diagonal ? diagonal[row] : T(1);
    T sum = 0;
    for (i64 start = indptr[row] + lane; start < stop; start += IN_FLIGHT * lanes) {
      Index column[IN_FLIGHT];
      T value[IN_FLIGHT];
      UNROLL for (int i = 0; i < IN_FLIGHT; i++) {
        const i64 at = smaller(start + i * lanes, stop - 1);
        column[i] = columns[at], value[i] = values[at];
      }
      UNROLL for (int i = 0; i < IN_FLIGHT; i++) value[i] = value[i] * x[column[i]];
      UNROLL for (int i = 0; i < IN_FLIGHT; i++)
        if (start + i * lanes < stop) sum = sum + value[i];
    }
    sum = sum_lanes(sum, lanes);
    if (stores) x[row] = diagonal ? over(own - sum, pivot) : own - sum;
  });
}
