// Completes the rows that cross windows: `lanes` threads add one row's carries, in a fixed order.
#include "sparse/kernels/result.cuh"

struct CutRow {
  i64 row, first_carry, carries;
};

KERNEL(const Sum* __restrict__ carries, Sum* __restrict__ y, i64 y_stride, const Sum* alpha_pointer,
       Sum alpha_value, const CutRow* __restrict__ cut_rows, i64 count, i64 lane_bits) {
  const int lanes = 1 << lane_bits, lane = threadIdx.x & (lanes - 1);
  const i64 index = grid_thread(THREADS) >> lane_bits;
  const CutRow cut = cut_rows[smaller(index, count - 1)];
  Sum sum = 0;
  for (i64 i = lane; i < cut.carries; i += lanes) sum = sum + carries[cut.first_carry + i];
  sum = sum_lanes(sum, lanes);
  if (lane == 0 && index < count)
    update(y[cut.row * y_stride], scalar(alpha_pointer, alpha_value), sum, Sum(1));
}
