// Direct convolution between two rates: out[n] is the sum of signal[i] * taps[offset + n * down - i
// * up].
//
// Outputs that are `up` apart have the same taps, and their items are `down` apart. So a thread
// takes RUN such outputs, and slides over every down-th tap of theirs at a time. Those slides are
// shared among `lanes` neighbouring threads, which keeps a block busy when a tile has few outputs.
#include "signal/_filters/kernels/slide.cuh"
#include "signal/_filters/kernels/tile.cuh"

// The signal's value past an end, for the edges that are not copies of an item.
DEVICE Sum extrapolated(const In* line, i64 at, const Side& side, int way) {
  const i64 n = side.length, period = side.period.value;
  const auto item = [&](i64 i) { return Sum(*past(line, i * side.in_stride)); };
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

// A thread's view of a piece: its first output's oldest item, and that item's tap.
struct Terms {
  const Sum* row;
  int first, count, last;  // items of the row; the outputs that do not exist stop at the last
  const Tap* taps;
  u32 top, up;  // each later item's tap is `up` lower
  int down;
};

// Where the outputs have no item in common. Each lane takes its own range of taps.
DEVICE void add_apart(Sum (&sums)[RUN], const Terms& terms, int lane, int lane_bits) {
  const int share = (terms.count >> lane_bits) + (lane_bits > 0);
  const int step = terms.down * sizeof(Sum), end = (terms.last + 1 - terms.count) * sizeof(Sum);
  int skipped = smaller(lane * share, terms.count);
  u32 tap = terms.top - skipped * terms.up;
  const auto add = [&](auto taps, const Sum* first) {
    UNROLL for (auto& bits : taps.bits)
      bits = same_bits<Word<sizeof(Tap)>>(terms.taps[tap]), tap -= terms.up;
    int at = terms.first * sizeof(Sum) - step;
    UNROLL for (int j = 0; j < RUN; j++) {
      const Sum* item = past(first, at = smaller(at + step, end));
      UNROLL for (auto& bits : taps.bits)
        sums[j] = add_term(*item++, same_bits<Tap>(bits), sums[j]);
    }
  };
  struct OneTap {
    Word<sizeof(Tap)> bits[1];
  };
  const int stop = smaller(skipped + share, terms.count);
  NO_UNROLL for (; skipped + 4 <= stop; skipped += 4) add(FourTaps(), terms.row + skipped);
  NO_UNROLL for (; skipped < stop; skipped++) add(OneTap(), terms.row + skipped);
}

// Each lane slides over every down-th tap, from some of the first `down` on.
DEVICE void add_sliding(Sum (&sums)[RUN], const Terms& terms, int lane, int lanes) {
  const u32 back = terms.down * terms.up;
  const int step = terms.down * sizeof(Sum), end = terms.last * sizeof(Sum);
  NO_UNROLL for (int p = lane; p < smaller(terms.down, terms.count); p += lanes) {
    int at = (terms.first + p) * sizeof(Sum) - step;
    u32 index = terms.top - p * terms.up + back;
    const auto tap = [&] { return terms.taps[index -= back]; };
    const auto four = [&] {
      FourTaps taps;
      UNROLL for (auto& bits : taps.bits) bits = same_bits<Word<sizeof(Tap)>>(tap());
      return taps;
    };
    slide(
        sums, small_quotient(terms.count - p + terms.down - 1, terms.down),
        [&] { return *past(terms.row, at = smaller(at + step, end)); }, tap, four);
  }
}

// The items that a piece of the terms needs for this block's outputs.
struct Span {
  Tile tile;
  u32 lag;  // of the first output behind its newest item, at the raised rate
  i64 start;
  int terms, width;

  DEVICE Span(const Rates& rates, int done) : tile(rates.tiling) {
    const i64 time = tile.first.x * rates.down + rates.tiling.side[X].start,
              newest = quotient(time, rates.up);
    lag = u32(time) - u32(newest) * u32(rates.up.value);
    start = newest - (rates.terms - 1) + done, terms = smaller(rates.piece, rates.terms - done);
    width = quotient(lag + u64(u32(tile.size.x - 1)) * u32(rates.down), rates.up) + terms;
  }
};

DEVICE void extrapolate(Sum* in, const In* plane, const Rates& rates, int done) {
  const Tiling& tiling = rates.tiling;
  const Span span(rates, done);
  NO_UNROLL for (int i = threadIdx.x; i < span.width * span.tile.size.y; i += THREADS) {
    const int y = small_quotient(i, span.width), x = i - y * span.width;
    if (u64(span.start + x) < u64(tiling.side[X].length)) continue;
    const In* line = past(plane, (span.tile.first.y + y) * tiling.side[Y].in_stride);
    in[y * tiling.in_pitch + x] =
        extrapolated(line, span.start + x, tiling.side[X], rates.extrapolation);
  }
}

DEVICE void add_piece(const Tap* weights, const Rates& given, int done) {
  const Span span(given, done);
  const int nx = span.tile.size.x, phases = smaller<u32>(given.up.value, nx);
  const int runs = small_quotient(nx + phases * RUN - 1, phases * RUN),
            jobs = phases * runs * span.tile.size.y;
  // Whole waves go round, since every lane must reach a shuffle.
  NO_UNROLL for (int thread = threadIdx.x; (thread & -WAVE) < jobs << given.lane_bits;
                 thread += THREADS) {
    const Rates& rates = reread(given);
    const int lanes = 1 << rates.lane_bits, lane = thread & (lanes - 1);
    const int job = smaller(thread >> rates.lane_bits, jobs - 1),
              rest = small_quotient(job, phases);
    const int y = small_quotient(rest, runs),
              x = (rest - y * runs) * RUN * phases + (job - rest * phases);
    const u32 up = rates.up.value;
    const u64 own = span.lag + u64(u32(x)) * u32(rates.down), oldest = quotient(own, rates.up);
    const u32 top = u32(own) - u32(oldest) * up + u32(rates.terms - 1 - done) * up;
    const int lacks = top >= u32(rates.tiling.side[X].taps);  // some phases have one tap fewer
    const Terms terms = {lds_items() + y * rates.tiling.in_pitch,
                         int(smaller<u64>(oldest, span.width)) + lacks,
                         span.terms - lacks,
                         span.width - 1,
                         weights,
                         top - lacks * up,
                         up,
                         smaller(rates.down, span.width)};
    Sum sums[RUN];
    UNROLL for (int j = 0; j < RUN; j++) sums[j] = Sum(0);
    if (rates.slides) add_sliding(sums, terms, lane, lanes);
    else add_apart(sums, terms, lane, rates.lane_bits);
    NO_UNROLL for (int half = lanes / 2; half; half /= 2)
      UNROLL for (int j = 0; j < RUN; j++) sums[j] = sums[j] + shuffle_down(sums[j], half);
    if (lane || thread >> rates.lane_bits >= jobs) continue;
    Sum* to = lds_items() + reread(given).tiling.out_start + y * reread(given).out_pitch + x;
    const int step = smaller<u32>(reread(given).up.value, nx);
    if (!done && x + (RUN - 1) * step < nx) {
      UNROLL for (int j = 0; j < RUN; j++, to += step) *to = sums[j];
    } else {
      UNROLL for (int j = 0; j < RUN; j++, to += step)
        if (x + j * step < nx) keep_branch(), *to = done ? *to + sums[j] : sums[j];
    }
  }
}

KERNEL_WITH_WAVES(RESIDENT, WAVES)(const In* signal, const Tap* weights, Out* out, Sum fill,
                                   Rates given, Layout layout) {
  const Offsets at = outer_offsets(given.tiling, layout);
  signal = past(signal, at[SIGNAL]), out = past(out, at[OUTPUT]);
  NO_UNROLL for (int done = 0; done < given.terms; done += given.piece) {
    const Span span(reread(given), done);
    load_tile(lds_items(), signal, reread(given).tiling, {span.start, span.tile.first.y, 0},
              {span.width, span.tile.size.y, 1}, fill);
    await_copies();
    __syncthreads();
    if (given.extrapolation) {
      extrapolate(lds_items(), signal, reread(given), done);
      __syncthreads();
    }
    add_piece(weights, reread(given), done);
    __syncthreads();
  }
  const Tiling& tiling = reread(given).tiling;
  for_outputs(lds_items() + tiling.out_start, out, tiling, [](Sum sum, Out& item) { item = sum; });
}
