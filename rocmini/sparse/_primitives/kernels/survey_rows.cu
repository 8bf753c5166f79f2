// Reports both ends of indptr, then each block's longest row. A step down counts as huge.

KERNEL(const Index* __restrict__ indptr, i64 stride, i64 rows, i64* __restrict__ report) {
  auto& lds = lds_as<WaveResults>();
  u64 longest = 0;
  _Pragma("unroll 4")
  for (i64 row = grid_thread(THREADS); row < rows; row += grid_threads(THREADS)) {
    const Index start = indptr[row * stride], stop = indptr[(row + 1) * stride];
    longest = larger(longest, stop < start ? ~0ull : u64(stop) - u64(start));
  }
  for (int step = WAVE / 2; step > 0; step /= 2)
    longest = larger(longest, shuffle_down(longest, step));
  if (threadIdx.x % WAVE == 0) lds.of[threadIdx.x / WAVE] = longest;
  __syncthreads();
  if (threadIdx.x > 0) return;
  for (int wave = 1; wave < THREADS / WAVE; wave++) longest = larger(longest, lds.of[wave]);
  report[2 + blockIdx.x] = longest;
  if (blockIdx.x == 0) report[0] = indptr[0], report[1] = indptr[rows * stride];
}
