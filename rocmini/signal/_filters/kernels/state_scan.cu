// One level of the scan s[c] = P s[c - 1] + states[c], where P advances a filter's state by one
// row.
//
// `lanes` threads, one for each item of a state, go through a group of RADIX rows. On the way up
// they store the group's last sum in `totals`. On the way down they start from `carries`, which is
// the scan of those totals, and store every sum in place. No block waits for another, and the order
// is fixed.
#include "runtime/kernels/layout.cuh"
#include "signal/_filters/kernels/multiply_add.cuh"

constexpr int BATCH = 8;

KERNEL(Wide* states, Wide* totals, const Wide* carries, const Factor* powers, Level level) {
  Lds& lds = lds_as<Lds>();
  const int width = level.width, lanes = 1 << level.lane_bits, lane = threadIdx.x & (lanes - 1);
  for (int i = threadIdx.x; i < width * width; i += THREADS) lds.power[i] = powers[level.power + i];
  __syncthreads();
  const i64 given = grid_thread(THREADS) >> level.lane_bits, job = smaller(given, level.jobs - 1);
  const i64 signal = quotient(job, level.groups), group = job - signal * level.groups.value;
  const int item = smaller(lane, width - 1), leader = threadIdx.x % WAVE - lane;
  const int count = smaller<i64>(RADIX, level.rows - group * RADIX);
  const bool is_used = given < level.jobs && lane < width;
  Wide* own = states + (signal * level.rows + group * RADIX) * width + item;
  const i64 above = (signal * level.rows_above + group) * width + item;

  Wide sum = carries && group ? carries[above - width] : Wide(0);
  NO_UNROLL for (int done = 0; done < smaller<i64>(RADIX, level.rows); done += BATCH) {
    Word<sizeof(Wide)> added[BATCH];
    UNROLL for (int c = 0; c < BATCH; c++)
      added[c] = same_bits<Word<sizeof(Wide)>>(own[smaller(done + c, count - 1) * width]);
    UNROLL for (int c = 0; c < BATCH; c++) {
      Wide next = same_bits<Wide>(added[c]);
      _Pragma("unroll 4") for (int j = 0; j < width; j++)
        next = multiply_add(shuffle_from(sum, leader + j), lds.power[j * width + item], next);
      sum = next;
      if (!totals && is_used && done + c < count) own[(done + c) * width] = sum;
    }
  }
  if (totals && is_used) totals[above] = sum;
}
