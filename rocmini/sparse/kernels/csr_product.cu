// y = alpha * A x + beta * y. Each block takes about TILE consecutive entries, whatever rows they
// are in: it stages their products in LDS, then sums each row in a fixed order.
#include "sparse/kernels/result.cuh"

constexpr int ROUNDS = TILE / THREADS;
constexpr int MOST_TERMS = 16;  // for one lane; a row that needs more is left to the whole wave

struct alignas(2 * sizeof(Index)) Boundary {
  Index row, entry;
};

DEVICE constexpr u32 slot(u32 entry) { return PAD_PERIOD ? entry + entry / PAD_PERIOD : entry; }

struct Products {
  Sum of[slot(TILE)];

  DEVICE Sum sum(u32 from, u32 to, u32 step) const {
    Sum total = 0;
    for (u32 entry = from; entry < to; entry += step) total = total + of[slot(entry)];
    return total;
  }
};

KERNEL_WITH_RESIDENT(RESIDENT)(
    const Value* __restrict__ data, const Sum* __restrict__ x, Out* __restrict__ y,
    Sum* __restrict__ carries, i64 x_stride, i64 y_stride, const Sum* alpha_pointer,
    Sum alpha_value, const Sum* beta_pointer, Sum beta_value, const Index* __restrict__ indices,
    const Index* __restrict__ indptr, const Boundary* __restrict__ boundaries, i64 matrix_rows) {
  auto& products = lds_as<Products>();
  const Boundary first = boundaries[blockIdx.x], last = boundaries[blockIdx.x + 1];
  const u32 entries = last.entry - first.entry;
  data += first.entry;
  indices += first.entry;
  indptr += first.row;

  Index column[ROUNDS];
  Value value[ROUNDS];
  UNROLL for (int round = 0; round < ROUNDS; round++) {
    const u32 entry = threadIdx.x + round * THREADS;
    if (entry < entries) {
      column[round] = STREAM ? load_once(indices + entry) : indices[entry];
      value[round] = STREAM ? load_once(data + entry) : data[entry];
    }
  }

  // The row that the next block finishes is summed like the others, into a carry.
  const u32 finished = last.row - first.row, rows = finished + (carries && last.row < matrix_rows);
  u32 shift = 0;
  while (1 << shift < WAVE && rows << (shift + 1) <= THREADS) shift++;
  const u32 lanes = 1 << shift, lane = threadIdx.x & (lanes - 1);
  const auto row_end = [&](u32 row) -> u32 {
    return larger(smaller(indptr[smaller(row, rows)], last.entry), first.entry) - first.entry;
  };
  u32 row = threadIdx.x >> shift, next_from = row_end(row), next_to = row_end(row + 1);

  Sum gathered[ROUNDS];
  UNROLL for (int round = 0; round < ROUNDS; round++)
    if (threadIdx.x + round * THREADS < entries)
      gathered[round] = x[UNIT_STRIDE ? column[round] : column[round] * x_stride];
  UNROLL for (int round = 0; round < ROUNDS; round++) {
    const u32 entry = threadIdx.x + round * THREADS;
    if (entry < entries) products.of[slot(entry)] = Coefficient(value[round]) * gathered[round];
  }
  __syncthreads();

  const Sum alpha = scalar(alpha_pointer, alpha_value), beta = scalar(beta_pointer, beta_value);
  const auto finish = [&](u32 row, Sum sum) {
    if (row < finished) update(y[(i64(first.row) + row) * y_stride], alpha, sum, beta);
    else if (row < rows) carries[blockIdx.x] = sum;
  };
  const u32 wave_lane = threadIdx.x % WAVE;
  for (u32 wave_row = (threadIdx.x - wave_lane) >> shift; wave_row < rows;
       wave_row += THREADS >> shift, row += THREADS >> shift) {
    const u32 from = next_from, to = next_to;
    if (wave_row + (THREADS >> shift) < rows) {
      next_from = row_end(row + (THREADS >> shift));
      next_to = row_end(row + (THREADS >> shift) + 1);
    }
    const bool is_long = to - from > MOST_TERMS * lanes;
    const Sum sum = sum_lanes(products.sum(from + lane, is_long ? 0 : to, lanes), lanes);
    if (lane == 0 && !is_long) finish(row, sum);

    for (u64 waiting = wave_ballot(is_long && lane == 0); waiting; waiting &= waiting - 1) {
      const int owner = __ffsll(i64(waiting)) - 1;
      const u32 long_from = shuffle_word(from, owner), long_to = shuffle_word(to, owner);
      const Sum long_sum = sum_lanes(products.sum(long_from + wave_lane, long_to, WAVE), WAVE);
      if (wave_lane == 0) finish(wave_row + (owner >> shift), long_sum);
    }
  }
}
