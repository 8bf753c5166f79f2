// Inverts a triangle in which each node is coupled only to the path from it to its root.
//
// Node j's entries start at starts[j] in all three arrays, with its own first. A wave solves for
// one column of the identity, along that path. A lane reads back only what it has written itself.
#include "sparse/linalg/_triangular/kernels/divide.cuh"

KERNEL(const i32* __restrict__ starts, const i32* __restrict__ paths,
       const Value* __restrict__ values, Wide* inverse, bool* __restrict__ is_nonzero, i64 n) {
  const int lane = threadIdx.x % WAVE;
  for (i64 node = grid_thread(THREADS) / WAVE; node < n; node += grid_threads(THREADS) / WAVE) {
    const i64 first = starts[node];
    const int length = starts[node + 1] - first;
    for (int chunk = 0; chunk < length; chunk += WAVE) {
      const int own = smaller(chunk + lane, length - 1);
      Wide sum = Wide(own == 0);
      for (int before = 0; before < chunk; before += WAVE) {
        const i32 start = starts[paths[first + before + lane]];
        const Wide known = inverse[first + before + lane];
        _Pragma("unroll 4") for (int k = 0; k < WAVE; k++) {
          const Wide entry = Wide(values[shuffle_from(start, k) + (own - before - k)]);
          sum = sum - entry * shuffle_from(known, k);
        }
      }
      const i32 start = starts[paths[first + own]];
      const Wide pivot = Wide(values[start]);
      for (int k = 0; k < smaller(WAVE, length - chunk) - 1; k++) {
        const Wide entry = Wide(values[shuffle_from(start, k) + larger(own - chunk - k, 0)]);
        const Wide known = shuffle_from(divide(sum, pivot), k);
        if (lane > k) sum = sum - entry * known;
      }
      if (chunk + lane < length) {
        const Wide found = divide(sum, pivot);
        inverse[first + own] = found, is_nonzero[first + own] = !(found == Wide(0));
      }
    }
  }
}
