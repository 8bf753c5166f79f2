// Y = alpha * A X + beta * Y. A group of lanes takes a piece of a row: ACROSS of them cover
// neighbouring columns of X, and BEHIND such teams share the piece's entries. Every piece of a row
// but the first leaves a carry.
#include "sparse/_spmv/kernels/entries.cuh"

KERNEL_WITH_RESIDENT(RESIDENT)(
    const Value* __restrict__ data, const Sum* __restrict__ x, Sum* __restrict__ y,
    Sum* __restrict__ carries, Dense dense, const Sum* alpha_pointer, Sum alpha_value,
    const Sum* beta_pointer, Sum beta_value, Matrix matrix, i64 tiles) {
  if (ACROSS < WAVE) tiles = 1;
  const u32 team = threadIdx.x / ACROSS % BEHIND;
  const i64 group = (i64(blockIdx.x / u32(tiles)) * THREADS + threadIdx.x) / (ACROSS * BEHIND);
  const i64 first = (i64(blockIdx.x % u32(tiles)) * ACROSS + threadIdx.x % ACROSS) * PACK;
  const bool works = group < matrix.groups && first < dense.width;
  const Piece piece = matrix.pieces[works ? group : 0];
  const u32 count = works ? matrix.counts[group] : 0;
  x += first;

  Sum sums[PACK];
  UNROLL for (Sum& sum : sums) sum = 0;
  NO_UNROLL for (u32 done = team; done < count; done += IN_FLIGHT * BEHIND) {
    Index column[IN_FLIGHT];
    Value value[IN_FLIGHT];
    ItemsWord factors[IN_FLIGHT];
    // Loads past the end repeat the last entry, so that no branch holds the others back.
    UNROLL for (int i = 0; i < IN_FLIGHT; i++) {
      const Index at = piece.first_entry + smaller(done + i * BEHIND, count - 1);
      column[i] = matrix.columns[at];
      value[i] = data[GATHERED ? matrix.order[at] : at];
    }
    UNROLL for (int i = 0; i < IN_FLIGHT; i++)
      factors[i] = load_word(x + column[i] * dense.x_stride);
    UNROLL for (int i = 0; i < IN_FLIGHT; i++)
      add_product(sums, coefficient(value[i]), factors[i], done + i * BEHIND < count);
  }
  UNROLL for (int step = BEHIND / 2; step > 0; step /= 2)
    UNROLL for (Sum& sum : sums) sum = sum + shuffle_down(sum, step * ACROSS);

  if (!works || team > 0) return;
  if (piece.row < 0) return update_items(carries + ~piece.row * dense.width + first, 1, 1, sums, 0);
  update_items(y + piece.row * dense.y_stride + first * dense.y_column_stride, dense.y_column_stride,
               scalar(alpha_pointer, alpha_value), sums, scalar(beta_pointer, beta_value));
}
