// The writer of a long transform, when it needs outputs that different blocks computed.
// Each item is output k and its mirror image, which read the same stretches of memory.
#include "fft/kernels/writer.cuh"

KERNEL(const Z* __restrict__ source, Stored* __restrict__ out, const Post* __restrict__ post,
       Job job, Lines layout, const Z* __restrict__ turns, const Z* __restrict__ shifts) {
  const i64 first = job.block() * ROUNDS * THREADS + threadIdx.x;
  Offsets<STREAMS> at[ROUNDS];
  UNROLL for (int round = 0; round < ROUNDS; round++)
    at[round] = layout.locate(smaller<i64>(first + round * THREADS, job.lines - 1));

  const Roots roots = {job, turns, shifts};
  const auto for_outputs = [&](auto visit) {
    UNROLL for (int i = 0; i < 2 * ROUNDS; i++) {
      const u32 k = at[i / 2][STORE_POSITION], mirror = job.length() - 1 - k;
      const bool exists = first + i / 2 * THREADS < job.lines && (i % 2 == 0 || mirror != k);
      const Writer writer = {
          out + at[i / 2][OUT], {post + at[i / 2][POST], job.store.factor_stride}, job, roots};
      visit(i, writer, i % 2 ? mirror : k, exists);
    }
  };
  Z a[2 * ROUNDS], b[2 * ROUNDS];
  for_outputs([&](int i, const Writer& writer, u32 k, bool) {
    a[i] = source[at[i / 2][SOURCE] + writer.first(k) * job.load.stride];
    b[i] = source[at[i / 2][SOURCE] + writer.second(k) * job.load.stride];
  });
  for_outputs([&](int i, const Writer& writer, u32 k, bool exists) {
    if (exists) writer(k, a[i], b[i]);
  });
}
