// y = base + step * weights * (b - A @ x), which is every stage of a cycle. Any of base, weights, b
// and the matrix may be null; x is then null too, or is the product already. A group of 2^lane_bits
// lanes shares a row.

constexpr int BATCH = 4;  // entries that a lane has in flight

KERNEL(const Value* __restrict__ data, const Index* __restrict__ indices,
       const Index* __restrict__ indptr, i64 rows, i64 lane_bits, const Sum* __restrict__ x,
       const Sum* __restrict__ b, const Value* __restrict__ weights, const Sum* base,
       Sum* __restrict__ y, double step) {
  const int lanes = 1 << lane_bits, lane = threadIdx.x & (lanes - 1);
  const i64 wanted = grid_thread(THREADS) >> lane_bits, row = smaller(wanted, rows - 1);
  const Sum given = b ? b[row] : Sum(0), start = base ? base[row] : Sum(0);
  const Coefficient weight = weights ? Coefficient(weights[row]) : Coefficient(1);
  Sum sum = x && !indptr ? x[row] : Sum(0);
  if (indptr && wanted < rows) {
    const i64 end = indptr[row + 1];
    for (i64 first = indptr[row] + lane; first < end; first += BATCH * lanes) {
      Sum terms[BATCH];
      UNROLL for (int j = 0; j < BATCH; j++) {
        const i64 at = smaller(first + j * lanes, end - 1);
        terms[j] = Coefficient(data[at]) * x[indices[at]];
      }
      UNROLL for (int j = 0; j < BATCH; j++) {
        compute_now(terms[j]);
        if (first + j * lanes < end) sum = sum + terms[j];
      }
    }
  }
  sum = sum_lanes(sum, lanes);
  if (lane == 0 && wanted < rows) y[row] = start + weight * (given - sum) * Real(step);
}
