// y = base + sign * (A @ x), for a range of A's rows. `base` may be null, or y.
//
// The vectors have 2^column_bits columns, in C order. A row has 2^lane_bits lanes for each column,
// and neighbouring threads take the columns of one entry, so that A is read only once.

KERNEL(const Wide* __restrict__ x, const Wide* base, Wide* y, Band band) {
  const int column_bits = band.column_bits, bits = column_bits + band.lane_bits;
  const int columns = 1 << column_bits, lanes = 1 << band.lane_bits, group = 1 << bits;
  const int column = threadIdx.x & (columns - 1), lane = (threadIdx.x & (group - 1)) >> column_bits;
  const i64 wanted = grid_thread(THREADS) >> bits, row = smaller(wanted, band.rows - 1);
  const i64 item = ((band.first + row) << column_bits) + column;
  const bool stores = lane == 0 && wanted < band.rows;
  const Wide given = base && stores ? base[item] : Wide(0);
  const u32 start = band.indptr[band.first + row], stop = band.indptr[band.first + row + 1];

  Wide sum = Wide(0);
  for (u32 next = start + lane; next < stop; next += BATCH * lanes) {
    Wide terms[BATCH];
    UNROLL for (int j = 0; j < BATCH; j++) {
      const u32 at = smaller(next + j * lanes, stop - 1);
      terms[j] = Wide(band.data[at]) * x[(i64(band.indices[at]) << column_bits) + column];
    }
    UNROLL for (int j = 0; j < BATCH; j++) {
      compute_now(terms[j]);
      if (next + j * lanes < stop) sum = sum + terms[j];
    }
  }
  for (int step = smaller(group, WAVE) / 2; step >= columns; step /= 2)
    sum = sum + shuffle_down(sum, step);
  if (group > WAVE) {
    auto& of_wave = lds_as<Wide[THREADS / WAVE][MAX_COLUMNS]>();
    const int wave = threadIdx.x / WAVE;
    if (threadIdx.x % WAVE < columns) of_wave[wave][column] = sum;
    __syncthreads();
    if (lane == 0)
      for (int other = 1; other < group / WAVE; other++) sum = sum + of_wave[wave + other][column];
  }
  if (stores) y[item] = band.sign > 0 ? given + sum : given - sum;
}
