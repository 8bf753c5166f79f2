// y = base + step * weights * (b - A @ x), which is every stage of a cycle. Any of base, weights, b
// and the matrix may be null; x is then null too, or is the product already. A group of 2^lane_bits
// lanes shares a row, and takes COLUMNS of its `width` columns. With COLUMNS = 1 they are vectors.
#include "sparse/linalg/_problem/kernels/row_product.cuh"

KERNEL(const Sum* __restrict__ x, const Sum* __restrict__ b, const Value* __restrict__ weights,
       const Sum* base, Sum* __restrict__ y, double step, const Value* __restrict__ data,
       const Index* __restrict__ indices, const Index* __restrict__ indptr, i64 rows, i64 width,
       i64 lane_bits) {
  if (COLUMNS == 1) width = 1;
  const int lanes = 1 << lane_bits, lane = threadIdx.x & (lanes - 1);
  const i64 item = grid_thread(THREADS) >> lane_bits, shares = (width + COLUMNS - 1) / COLUMNS;
  const i64 wanted = item / shares, row = smaller(wanted, rows - 1), share = item - wanted * shares;
  const Coefficient weight = weights ? Coefficient(weights[row]) : Coefficient(1);
  i64 column[COLUMNS];
  Sum given[COLUMNS], start[COLUMNS], sum[COLUMNS];
  UNROLL for (int c = 0; c < COLUMNS; c++) {
    column[c] = smaller(share * COLUMNS + c, width - 1);
    const i64 at = row * width + column[c];
    given[c] = b ? b[at] : Sum(0), start[c] = base ? base[at] : Sum(0);
    sum[c] = x && !indptr ? x[at] : Sum(0);
  }
  if (indptr && wanted < rows) add_row_product(data, indices, indptr, row, lane, lanes, x, width, column, sum);
  UNROLL for (int c = 0; c < COLUMNS; c++) {
    sum[c] = sum_lanes(sum[c], lanes);
    if (lane == 0 && wanted < rows && share * COLUMNS + c < width)
      y[row * width + column[c]] = start[c] + weight * (given[c] - sum[c]) * Real(step);
  }
}
