// The next term of a Taylor series and its partial sum, in one pass: term = step * (A - shift) @ x,
// and total = base + term. If the matrix is null, `product` holds A @ x. A group of 2^lane_bits lanes
// shares a row, and takes COLUMNS of its `width` columns.
#include "sparse/linalg/_problem/kernels/row_product.cuh"

KERNEL(const Sum* __restrict__ x, const Sum* __restrict__ product, const Sum* base,
       Sum* __restrict__ term, Sum* total, double step, double shift_re, double shift_im,
       const Value* __restrict__ data, const Index* __restrict__ indices,
       const Index* __restrict__ indptr, i64 rows, i64 width, i64 lane_bits) {
  if (COLUMNS == 1) width = 1;
  const int lanes = 1 << lane_bits, lane = threadIdx.x & (lanes - 1);
  const i64 item = grid_thread(THREADS) >> lane_bits, shares = (width + COLUMNS - 1) / COLUMNS;
  const i64 wanted = item / shares, row = smaller(wanted, rows - 1), share = item - wanted * shares;
  const Sum shift = same_bits<Sum>(Pack<Real, 2>{{Real(shift_re), Real(shift_im)}});
  const bool writes = lane == 0 && wanted < rows;
  i64 column[COLUMNS];
  Sum own[COLUMNS], start[COLUMNS], sum[COLUMNS];
  UNROLL for (int c = 0; c < COLUMNS; c++) {
    column[c] = smaller(share * COLUMNS + c, width - 1);
    const i64 at = row * width + column[c];
    own[c] = x[at], start[c] = base[at], sum[c] = indptr ? Sum(0) : product[at];
  }
  if (indptr && wanted < rows) add_row_product(data, indices, indptr, row, lane, lanes, x, width, column, sum);
  UNROLL for (int c = 0; c < COLUMNS; c++) {
    const Sum next = (sum_lanes(sum[c], lanes) - shift * own[c]) * Real(step);
    if (writes && share * COLUMNS + c < width)
      term[row * width + column[c]] = next, total[row * width + column[c]] = start[c] + next;
  }
}
