// out = factors.T @ vectors. A thread computes ITEMS items of each of ROWS results.

// `factors` is padded to whole groups of ROWS. Neighbouring blocks read the same items.
KERNEL(const T* __restrict__ vectors, i64 pitch, i64 count, i64 n, const T* __restrict__ factors,
       T* __restrict__ out, i64 results) {
  const u32 groups = (results + ROWS - 1) / ROWS, first = blockIdx.x % groups * ROWS;
  const i64 start = i64(blockIdx.x / groups) * (ITEMS * THREADS) + threadIdx.x;
  T sum[ROWS][ITEMS] = {};
  _Pragma("unroll 2")
  for (i64 j = 0; j < count; j++) {
    T item[ITEMS];
    UNROLL for (int i = 0; i < ITEMS; i++)
      item[i] = vectors[j * pitch + smaller(start + i * THREADS, n - 1)];
    UNROLL for (int row = 0; row < ROWS; row++) {
      const T factor = factors[j * groups * ROWS + first + row];
      UNROLL for (int i = 0; i < ITEMS; i++) sum[row][i] = sum[row][i] + factor * item[i];
    }
  }
  UNROLL for (int row = 0; row < ROWS; row++)
    UNROLL for (int i = 0; i < ITEMS; i++)
      if (first + row < results && start + i * THREADS < n)
        out[(first + row) * n + start + i * THREADS] = sum[row][i];
}
