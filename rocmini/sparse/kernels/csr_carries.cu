// Completes the rows that cross blocks: a wave adds up one row's carries, in a fixed order.
#include "sparse/kernels/result.cuh"

struct CutRow {
  i64 row, first_carry, carries;
};

KERNEL(const Sum* __restrict__ carries, Out* __restrict__ y, i64 y_stride, const Sum* alpha_pointer,
       Sum alpha_value, const CutRow* __restrict__ cut_rows, i64 count) {
  const i64 index = grid_thread(THREADS) / WAVE;
  if (index >= count) return;
  const CutRow cut = cut_rows[index];
  Sum sum = 0;
  for (i64 i = threadIdx.x % WAVE; i < cut.carries; i += WAVE)
    sum = sum + carries[cut.first_carry + i];
  sum = sum_lanes(sum, WAVE);
  if (threadIdx.x % WAVE == 0)
    update(y[cut.row * y_stride], scalar(alpha_pointer, alpha_value), sum, Sum(1));
}
