// A lane's share of the product of one row of a CSR matrix with COLUMNS of the columns of x.

constexpr int BATCH = COLUMNS > 1 ? 1 : 4;  // entries that a lane has in flight

DEVICE void add_row_product(const Value* data, const Index* indices, const Index* indptr, i64 row,
                            int lane, int lanes, const Sum* x, i64 width,
                            const i64 (&column)[COLUMNS], Sum (&sum)[COLUMNS]) {
  const i64 end = indptr[row + 1];
  for (i64 first = indptr[row] + lane; first < end; first += BATCH * lanes) {
    Sum terms[BATCH][COLUMNS];
    UNROLL for (int j = 0; j < BATCH; j++) {
      const i64 at = smaller(first + j * lanes, end - 1);
      UNROLL for (int c = 0; c < COLUMNS; c++)
        terms[j][c] = Coefficient(data[at]) * x[indices[at] * width + column[c]];
    }
    UNROLL for (int j = 0; j < BATCH; j++) UNROLL for (int c = 0; c < COLUMNS; c++) {
      compute_now(terms[j][c]);
      if (first + j * lanes < end) sum[c] = sum[c] + terms[j][c];
    }
  }
}
