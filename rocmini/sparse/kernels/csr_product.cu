// y = alpha * A x + beta * y. A block takes a window of consecutive entries, whatever rows they
// are in, so its work does not depend on the row lengths, and neither does the order of any sum.
//
// The products go to LDS. Each thread turns its CHUNK of them into running sums that restart with
// each row; a scan over the wave carries sums from chunk to chunk; rows then pick up their totals.
#include "sparse/kernels/result.cuh"

constexpr int WINDOW = THREADS * CHUNK;  // CHUNK is odd, so that chunks start in different banks
constexpr int EARLY_ROWS = 2;            // rows whose extents a thread loads before the barriers

struct alignas(2 * sizeof(Index)) Rows {
  Index first, end;
};

struct Sums {
  Sum within_chunk[WINDOW];  // since the start of the row or of the chunk
  Sum within_wave[THREADS];  // to the end of a chunk, since the start of the row or of the wave

  DEVICE Sum of_entries(u32 from, u32 to) const {
    const u32 last = from < to ? to - 1 : 0;
    Sum sum = from < to ? within_chunk[last] : Sum(0);
    u32 chunk = last / CHUNK;
    NO_UNROLL for (; from < chunk * CHUNK; chunk = (chunk - 1) / WAVE * WAVE)
      sum = sum + within_wave[chunk - 1];
    return sum;
  }
};

DEVICE void multiply_entries(Sum (&products)[WINDOW], const Value* __restrict__ data,
                             const Index* __restrict__ indices, const Sum* __restrict__ x,
                             i64 x_stride, i64 entries) {
  if (entries < WINDOW) {
    NO_UNROLL for (int at = threadIdx.x; at < entries; at += THREADS)
      products[at] = Coefficient(data[at]) * x[indices[at] * x_stride];
    return;
  }
  data += threadIdx.x;
  indices += threadIdx.x;
  Index column[CHUNK];
  Value value[CHUNK];
  Sum factor[CHUNK];
  UNROLL for (int i = 0; i < CHUNK; i++) column[i] = load_once(indices + i * THREADS);
  UNROLL for (int i = 0; i < CHUNK; i++) value[i] = load_once(data + i * THREADS);
  UNROLL for (int i = 0; i < CHUNK; i++) factor[i] = x[column[i] * x_stride];
  UNROLL for (int i = 0; i < CHUNK; i++)
    products[threadIdx.x + i * THREADS] = Coefficient(value[i]) * factor[i];
}

// Bit i of `row_starts` is set if entry i of this thread's chunk is the first of a row.
DEVICE void accumulate(Sums& sums, u32 row_starts) {
  Sum sum = sums.within_chunk[threadIdx.x * CHUNK];
  UNROLL for (int i = 1; i < CHUNK; i++) {
    Sum& product = sums.within_chunk[threadIdx.x * CHUNK + i];
    product = sum = row_starts >> i & 1 ? product : Sum(sum + product);
  }
  const int lane = threadIdx.x % WAVE;
  const int reach = leading_zeros((wave_ballot(row_starts != 0) | 1) << (63 - lane));
  UNROLL for (int step = 1; step < WAVE; step *= 2) {
    const Sum earlier = shuffle_up(sum, step);
    if (step <= reach) sum = earlier + sum;
  }
  sums.within_wave[threadIdx.x] = sum;
}

KERNEL_WITH_RESIDENT(RESIDENT)(
    const Value* __restrict__ data, const Sum* __restrict__ x, Sum* __restrict__ y,
    Sum* __restrict__ carries, i64 x_stride, i64 y_stride, const Sum* alpha_pointer,
    Sum alpha_value, const Sum* beta_pointer, Sum beta_value, const Index* __restrict__ indices,
    const Index* __restrict__ indptr, const Rows* __restrict__ tasks,
    const i64* __restrict__ helped, const u16* __restrict__ row_starts, i64 entries, i64 windows,
    i64 step) {
  auto& sums = lds_as<Sums>();
  if (PLAIN) x_stride = y_stride = 1;
  // Most blocks know their window without waiting for the table.
  const u32 window = blockIdx.x < windows ? blockIdx.x : helped[blockIdx.x - windows];
  const Index start = window * step;
  const Rows task = tasks[blockIdx.x];
  const u32 starts = row_starts[i64(window) * THREADS + threadIdx.x];
  multiply_entries(sums.within_chunk, data + start, indices + start, x, x_stride, entries - start);

  const u32 rows = task.end - task.first;
  indptr += i64(task.first) + threadIdx.x;
  y += task.first * y_stride;
  Index early[EARLY_ROWS][2];
  UNROLL for (int i = 0; i < EARLY_ROWS; i++)
    if (threadIdx.x + i * THREADS < rows)
      early[i][0] = indptr[i * THREADS], early[i][1] = indptr[i * THREADS + 1];
  __syncthreads();
  accumulate(sums, starts);
  __syncthreads();

  const Sum alpha = PLAIN ? Sum(1) : scalar(alpha_pointer, alpha_value);
  const Sum beta = PLAIN ? Sum(0) : scalar(beta_pointer, beta_value);
  const auto finish = [&](u32 row, Index from, Index to) {
    const Sum sum =
        sums.of_entries(larger<Index>(from - start, 0), smaller<Index>(to - start, WINDOW));
    if (to - start > WINDOW) carries[window] = sum;
    else update(y[row * y_stride], alpha, sum, beta);
  };
  UNROLL for (int i = 0; i < EARLY_ROWS; i++)
    if (const u32 row = threadIdx.x + i * THREADS; row < rows)
      finish(row, early[i][0], early[i][1]);
  NO_UNROLL for (u32 row = threadIdx.x + EARLY_ROWS * THREADS; row < rows; row += THREADS)
    finish(row, indptr[row - threadIdx.x], indptr[row - threadIdx.x + 1]);
}
