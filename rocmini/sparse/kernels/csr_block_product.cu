// Y = alpha * A X + beta * Y. A group of lanes takes a row: side by side they cover neighbouring
// columns of X, and one behind another they share the row's entries. The entries of a row after its
// first PIECE go to further groups, which leave carries.
#include "runtime/kernels/layout.cuh"
#include "sparse/kernels/entries.cuh"

struct Piece {
  Index from, to;
};

struct Matrix {
  const Column* columns;
  const Index *indptr, *order;
  const u16* high;
  const i32* bases;
  const Piece* pieces;
  i64 rows, groups, last_window;
  Divisor step;

  DEVICE Index column(Index at) const {
    if (!NARROW) return columns[at];
    const i64 range = smaller<i64>(step.quotient(at), last_window);
    const i32 base = bases[range];
    if (base >= 0) return near_base(base, columns[at]);
    return from_halves(high[~base + (at - range * step.value)], columns[at]);
  }
};

KERNEL(const Value* __restrict__ data, const Sum* __restrict__ x, Sum* __restrict__ y,
       Sum* __restrict__ carries, Dense dense, const Sum* alpha_pointer, Sum alpha_value,
       const Sum* beta_pointer, Sum beta_value, Matrix matrix, i64 tiles, i64 across_bits,
       i64 behind_bits) {
  const int across = 1 << across_bits, behind = 1 << behind_bits;
  const u32 place = threadIdx.x >> across_bits & (behind - 1);
  const i64 group = (i64(blockIdx.x / u32(tiles)) * THREADS + threadIdx.x) >> (across_bits + behind_bits);
  const i64 first = (i64(blockIdx.x % u32(tiles)) * across + (threadIdx.x & (across - 1))) * PACK;
  const bool works = group < matrix.groups && first < dense.width;

  Piece piece = {0, 0};
  if (works && group < matrix.rows) piece = {matrix.indptr[group], matrix.indptr[group + 1]};
  else if (works) piece = matrix.pieces[group - matrix.rows];
  const u32 count = smaller<Index>(piece.to - piece.from, PIECE);

  Sum sums[PACK];
  UNROLL for (Sum& sum : sums) sum = 0;
  NO_UNROLL for (u32 done = place; done < count; done += IN_FLIGHT * behind) {
    Index column[IN_FLIGHT];
    Value value[IN_FLIGHT];
    Word<sizeof(Items)> factors[IN_FLIGHT];
    // Loads past the end repeat the last entry, so that no branch holds the others back.
    UNROLL for (int i = 0; i < IN_FLIGHT; i++) {
      const Index at = piece.from + smaller(done + i * behind, count - 1);
      column[i] = matrix.column(at);
      value[i] = data[GATHERED ? matrix.order[at] : at];
    }
    UNROLL for (int i = 0; i < IN_FLIGHT; i++)
      factors[i] = same_bits<Word<sizeof(Items)>>(load_items(x + column[i] * dense.x_stride + first));
    UNROLL for (int i = 0; i < IN_FLIGHT; i++)
      UNROLL for (int c = 0; c < PACK; c++) {
        const Sum sum = sums[c] + coefficient(value[i]) * same_bits<Items>(factors[i]).item[c];
        sums[c] = done + i * behind < count ? sum : sums[c];
      }
  }
  for (int step = behind / 2; step > 0; step /= 2)
    UNROLL for (Sum& sum : sums) sum = sum + shuffle_down(sum, step * across);

  if (!works || place > 0) return;
  if (group < matrix.rows)
    update_items(y + group * dense.y_stride + first * dense.y_column_stride,
                 scalar(alpha_pointer, alpha_value), sums, scalar(beta_pointer, beta_value));
  else update_items(carries + (group - matrix.rows) * dense.width + first, Sum(1), sums, Sum(0));
}
