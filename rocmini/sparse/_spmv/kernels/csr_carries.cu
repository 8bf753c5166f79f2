// Completes the rows that were cut: `lanes` threads add one sum's carries, in a fixed order.
#include "sparse/_spmv/kernels/result.cuh"

KERNEL(const Sum* __restrict__ carries, Sum* __restrict__ y, Dense dense, const Sum* alpha_pointer,
       Sum alpha_value, const CutRow* __restrict__ cut_rows, i64 count, i64 lane_bits) {
  const int lanes = 1 << lane_bits, lane = threadIdx.x & (lanes - 1);
  const i64 item = grid_thread(THREADS) >> lane_bits;
  const i64 index = dense.width == 1 ? item : item / dense.width;
  const i64 column = item - index * dense.width;
  const CutRow cut = cut_rows[smaller(index, count - 1)];
  Sum sum = 0;
  for (i64 i = lane; i < cut.carries; i += lanes)
    sum = sum + carries[(cut.first_carry + i) * dense.width + column];
  sum = sum_lanes(sum, lanes);
  Sum& result = y[cut.row * dense.y_stride + column * dense.y_column_stride];
  if (lane == 0 && index < count && cut.carries)
    update(result, scalar(alpha_pointer, alpha_value), sum, Sum(1));
}
