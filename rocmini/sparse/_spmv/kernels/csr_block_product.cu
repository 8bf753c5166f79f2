// Y = alpha * A X + beta * Y, from a table of the rows' pieces. Every piece of a row but the first
// leaves a carry.
#include "sparse/_spmv/kernels/piece_sums.cuh"

KERNEL_WITH_RESIDENT(RESIDENT)(
    const Value* __restrict__ data, const Sum* __restrict__ x, Sum* __restrict__ y,
    Sum* __restrict__ carries, Dense dense, const Sum* alpha_pointer, Sum alpha_value,
    const Sum* beta_pointer, Sum beta_value, Matrix matrix, i64 tiles) {
  const Lane lane(tiles);
  const i64 first = lane.first;
  const bool works = lane.group < matrix.groups && first < dense.width;
  const Piece piece = matrix.pieces[works ? lane.group : 0];
  const u32 count = works ? matrix.counts[lane.group] : 0;

  Sum sums[PACK];
  sum_piece(sums, lane.team, piece.first_entry, count, x + first, dense.x_stride,
            [&](Index at, Index& column) {
              column = matrix.columns[at];
              return coefficient(data[GATHERED ? matrix.order[at] : at]);
            });

  if (!works || lane.team > 0) return;
  if (piece.row < 0) return update_items(carries + ~piece.row * dense.width + first, 1, 1, sums, 0);
  update_items(y + piece.row * dense.y_stride + first * dense.y_column_stride, dense.y_column_stride,
               scalar(alpha_pointer, alpha_value), sums, scalar(beta_pointer, beta_value));
}
