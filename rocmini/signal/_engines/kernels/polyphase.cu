// Direct convolution between two rates: out[n] is the sum of signal[i] * taps[offset + n * down - i * up].
//
// Outputs that are `up` apart have the same taps, and their items are `down` apart. So a thread takes
// RUN such outputs, and slides over every down-th tap of theirs at a time. Those slides are shared
// among `lanes` neighbouring threads, which keeps a block busy when a tile has few outputs.
#include "signal/_engines/kernels/tile.cuh"

enum Stream { SIGNAL, OUTPUT, FIRST_X, FIRST_Y, UNUSED };

// The signal's value past an end, for the edges that are not copies of an item.
DEVICE Sum extrapolated(const In* line, i64 at, const Side& side, int way) {
  const i64 n = side.length, period = side.period.value;
  const auto item = [&](i64 i) { return Sum(line[i * side.in_stride]); };
  const Sum first = item(0), last = item(n - 1);
  const i64 periods = at < 0 ? ~quotient(~at, side.period) : quotient(at, side.period);
  const i64 rest = at - periods * period;
  if (way == ANTISYMMETRIC) return rest < n ? item(rest) : Sum(0) - item(period - 1 - rest);
  if (n == 1) return first;
  if (way == ANTIREFLECT) {
    if (-n < at && at < 0) return first + (first - item(-at));
    const Sum within = rest < n ? item(rest) : last + (last - item(period - rest));
    return periods ? within + (last - first) * Real(2 * periods) : within;
  }
  const Sum slope = way == LINE ? (last - first) * (1 / Real(n - 1))
                    : at < 0    ? item(1) - first
                                : last - item(n - 2);
  return at < 0 ? first + slope * Real(at) : last + slope * Real(at - (n - 1));
}

KERNEL_WITH_WAVES(RESIDENT, WAVES)(const In* signal, const Tap* weights, Out* out, Sum fill,
                                   Rates rates, Layout layout) {
  const Tiling& tiling = rates.tiling;
  const Side &sx = tiling.side[X], &sy = tiling.side[Y];
  const Offsets at = offsets_of(blockIdx.x, layout);
  const int nx = smaller<i64>(tiling.width, sx.kept - at[FIRST_X]);
  const int ny = smaller<i64>(tiling.height, sy.kept - at[FIRST_Y]);
  const u32 up = rates.up.value;
  const i64 time = at[FIRST_X] * rates.down + sx.start, newest = quotient(time, rates.up);
  const i64 lag = time - newest * up;
  const int span = quotient(lag + (nx - 1) * rates.down, rates.up) + 1;
  const int phases = smaller<u32>(up, nx), runs = small_quotient(nx + phases * RUN - 1, phases * RUN);
  const int jobs = phases * runs * ny, lanes = 1 << rates.lane_bits, lane = threadIdx.x & (lanes - 1);
  Sum *in = lds_items() + tiling.in_start, *totals = lds_items() + tiling.out_start;
  signal += at[SIGNAL];

  NO_UNROLL for (int done = 0; done < rates.terms; done += tiling.piece) {
    const int count = smaller(tiling.piece, rates.terms - done), width = span + count - 1;
    const int step = smaller<i64>(rates.down, width);
    const i64 x0 = newest - (rates.terms - 1) + done;
    load_tile(in, tiling.in_pitch, signal, tiling, x0, at[FIRST_Y], width, ny, fill);
    await_copies();
    __syncthreads();
    if (rates.extrapolation && (x0 < 0 || x0 + width > sx.length)) {
      NO_UNROLL for (int i = threadIdx.x; i < width * ny; i += THREADS) {
        const int y = small_quotient(i, width), x = i - y * width;
        if (u64(x0 + x) < u64(sx.length)) continue;
        const In* line = signal + (at[FIRST_Y] + y) * sy.in_stride;
        in[y * tiling.in_pitch + x] = extrapolated(line, x0 + x, sx, rates.extrapolation);
      }
      __syncthreads();
    }
    // Whole waves go round, since every lane must reach a shuffle.
    NO_UNROLL for (int thread = threadIdx.x; thread / WAVE * WAVE < jobs * lanes; thread += THREADS) {
      const int job = smaller(thread >> rates.lane_bits, jobs - 1), rest = small_quotient(job, phases);
      const int y = small_quotient(rest, runs);
      const int x = (rest - y * runs) * RUN * phases + (job - rest * phases);
      const i64 own = lag + x * rates.down, oldest = quotient(own, rates.up);
      const Sum* row = in + y * tiling.in_pitch;
      Sum sums[RUN];
      UNROLL for (int j = 0; j < RUN; j++) sums[j] = Sum(0);
      NO_UNROLL for (int p = lane; p < smaller(step, count); p += lanes) {
        const int first = smaller<i64>(oldest, width) + p, terms = small_quotient(count - p + step - 1, step);
        const u32 top = u32(own - oldest * up) + u32(rates.terms - 1 - done - p) * up;
        const auto item = [&](int i) { return row[smaller(first + i * step, width - 1)]; };
        const auto tap = [&](int t) {
          const u32 index = top - t * (step * up);
          const bool exists = t < terms && index < u32(sx.taps);
          return tap_or_none(item_at(weights, u64(exists ? index : 0)), exists);
        };
        if (count <= step) {  // each slide has one tap
          const Tap only = tap(0);
          if (is_tap(only)) UNROLL for (int j = 0; j < RUN; j++) sums[j] = add_term(item(j), only, sums[j]);
          continue;
        }
        slide(sums, terms, item, [&](int t) {
          FourTaps four;
          UNROLL for (int i = 0; i < 4; i++) four.bits[i] = same_bits<Word<sizeof(Tap)>>(tap(t + i));
          return four;
        });
      }
      NO_UNROLL for (int half = lanes / 2; half; half /= 2)
        UNROLL for (int j = 0; j < RUN; j++) sums[j] = sums[j] + shuffle_down(sums[j], half);
      if (lane || thread >= jobs * lanes) continue;
      Sum* to = totals + y * tiling.out_pitch + x;
      UNROLL for (int j = 0; j < RUN; j++)
        if (x + j * phases < nx) to[j * phases] = done ? to[j * phases] + sums[j] : sums[j];
    }
    __syncthreads();
  }
  for_outputs(totals, tiling.out_pitch, out + at[OUTPUT], tiling, nx, ny,
              [](Sum sum, Out& item) { item = sum; });
}
