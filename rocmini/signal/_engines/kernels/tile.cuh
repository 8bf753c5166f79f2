// A tile of a signal in LDS, and the sliding sum over it.
//
// A tile is rows along x, which is the axis of the sliding sum, whatever its stride in memory. A
// thread sums RUN neighbouring outputs. RUN and the pitch of the rows are odd, against bank conflicts.
#include "runtime/kernels/layout.cuh"
#include "signal/_engines/kernels/staging.cuh"

constexpr int X = 0, Y = 1;

struct Lds {
  alignas(16) u8 bytes[LDS_BYTES];
};
DEVICE Sum* lds_items() { return reinterpret_cast<Sum*>(lds_as<Lds>().bytes); }

// n / by, for numbers below 2^20.
DEVICE int small_quotient(int n, int by) { return int((n + 0.5f) * rough_reciprocal(by)); }
DEVICE int clamped(i64 n, int limit) { return smaller<i64>(larger<i64>(n, 0), limit); }

// The index that stands for a position, which may lie past either end. -1 stands for the fill value.
DEVICE i64 folded(i64 at, const Side& side) {
  if (u64(at) < u64(side.length)) return at;
  if (side.edge < NEAREST) return -1;
  if (side.edge == NEAREST) return at < 0 ? 0 : side.length - 1;
  const i64 period = side.period.value, beyond = modulo(at < 0 ? ~at : at, side.period);
  const i64 rest = at < 0 ? period - 1 - beyond : beyond;
  return rest < side.length ? rest : period - rest - (side.edge == REFLECT);
}

// A thread's share of a rectangle: some lines, and evenly spaced items of each. Neighbouring lanes
// get neighbours in memory.
struct Walk {
  int along;  // the axis of the lines
  int lines, first_line, line_step, items, first_item, item_step;

  DEVICE Walk(int nx, int ny, int fastest) {
    const int fast = fastest == X ? nx : ny, slow = fastest == X ? ny : nx;
    const int lanes = smaller(fast, THREADS), groups = small_quotient(THREADS, lanes);
    const int group = small_quotient(threadIdx.x, lanes), lane = threadIdx.x - group * lanes;
    const bool is_flat = fast > THREADS && slow < 8;
    along = is_flat ? fastest : 1 - fastest;
    lines = is_flat ? slow : fast, items = is_flat ? fast : slow;
    first_line = group == groups ? lines : is_flat ? group : lane;
    first_item = is_flat ? lane : group;
    line_step = is_flat ? groups : lanes, item_step = is_flat ? lanes : groups;
  }
  DEVICE int steps_below(int end) const {
    return small_quotient(end - first_item + item_step - 1, item_step);
  }
};

// A sliding sum reads, and does not use, a few items past the end of a row.
DEVICE void clear_margin(Sum* tile, int pitch, int rows, int from, int outputs, int taps) {
  const int end = (outputs + RUN - 1) / RUN * RUN + (taps + 3) / 4 * 4 - 1;
  NO_UNROLL for (int y = threadIdx.x; y < rows; y += THREADS)
    NO_UNROLL for (int x = from; x < end; x++) tile[y * pitch + x] = Sum(0);
}

// Loads the nx by ny items from (x0, y0) on.
DEVICE void load_tile(Sum* tile, int pitch, const In* plane, const Tiling& tiling, i64 x0, i64 y0,
                      int nx, int ny, Sum fill, bool is_outside = false) {
  const Walk walk(nx, ny, tiling.fastest_in);
  const bool along_x = walk.along == X;
  const Side &along = tiling.side[walk.along], &across = tiling.side[1 - walk.along];
  const i64 start = along_x ? x0 : y0, first = start + walk.first_item;
  const int item_pitch = along_x ? 1 : pitch, lds_step = walk.item_step * item_pitch;
  const int steps = walk.steps_below(walk.items);
  const int low = walk.steps_below(clamped(-start, walk.items));
  const int high = walk.steps_below(clamped(along.length - start, walk.items));
  const i64 step = walk.item_step * along.in_stride;
  NO_UNROLL for (int line = walk.first_line; line < walk.lines; line += walk.line_step) {
    const i64 index = is_outside ? -1 : folded((along_x ? y0 : x0) + line, across);
    const In* source = plane + index * across.in_stride;
    Sum* to = tile + line * (along_x ? pitch : 1) + walk.first_item * item_pitch;
    const int inside = index < 0 ? 0 : high - low;
    const In* from = source + first * along.in_stride + low * step;
    stage_items<Sum, In>(
        inside, [&](int i) { return to + (low + i) * lds_step; },
        [&](int i) { return from + i * step; });
    NO_UNROLL for (int rest = 0; rest < steps - inside; rest++) {
      const int i = rest < low ? rest : rest + inside;
      const i64 at = index < 0 ? -1 : folded(first + i * walk.item_step, along);
      if (at < 0) to[i * lds_step] = fill;
      else stage_item(to + i * lds_step, source + at * along.in_stride);
    }
  }
}

// Calls visit(item in LDS, item in memory) for each of a tile's outputs.
template <class Visit>
DEVICE void for_outputs(const Sum* tile, int pitch, Out* corner, const Tiling& tiling, int nx,
                        int ny, Visit visit) {
  const Walk walk(nx, ny, tiling.fastest_out);
  const i64 stride = tiling.side[walk.along].out_stride, step = walk.item_step * stride;
  const int item_pitch = walk.along == X ? 1 : pitch, steps = walk.steps_below(walk.items);
  NO_UNROLL for (int line = walk.first_line; line < walk.lines; line += walk.line_step) {
    const Sum* from = tile + line * (walk.along == X ? pitch : 1) + walk.first_item * item_pitch;
    Out* to = corner + line * tiling.side[1 - walk.along].out_stride + walk.first_item * stride;
    _Pragma("unroll 4") for (int i = 0; i < steps; i++)
      visit(from[i * walk.item_step * item_pitch], to[i * step]);
  }
}

// A tap of -0 stands for none. Its term is left out, since it must not spread a NaN.
template <class T> DEVICE T no_tap(T) { return -T(0); }
template <class R> DEVICE Complex<R> no_tap(Complex<R>) { return Complex<R>(-R(0)); }
template <class T> DEVICE bool is_tap(T tap) {
  return same_bits<Word<sizeof(T)>>(tap) != same_bits<Word<sizeof(T)>>(no_tap(tap));
}
template <class R> DEVICE bool is_tap(Complex<R> tap) { return is_tap(R(tap.re)); }
DEVICE Tap tap_or_none(Tap tap, bool exists) { return exists ? tap + Tap(0) : no_tap(tap); }

struct alignas(16) FourTaps {
  Word<sizeof(Tap)> bits[4];
};

template <class T> DEVICE Sum add_term(Sum item, T tap, Sum sum) {
  if constexpr (ROUNDS) return sum + rounded_product(item, tap);
  else return multiply_add(item, tap, sum);
}

// Adds item(j + t) * tap t to sums[j], for t below `count`. `four(t)` gives the taps from t on.
// The window turns in a ring of registers, so each tap loads one item for RUN multiply-adds.
template <class Items, class Taps>
DEVICE void slide(Sum (&sums)[RUN], int count, Items item, Taps four) {
  constexpr int RING = RUN + 3;
  Sum window[RING];
  UNROLL for (int i = 0; i < RUN - 1; i++) window[i] = item(i);
  NO_UNROLL for (int done = 0;; done += RING) {
    UNROLL for (int first = 0; first < RING; first += 4) {
      const FourTaps taps = four(done + first);
      UNROLL for (int i = first + RUN - 1; i < first + RING; i++) window[i % RING] = item(done + i);
      UNROLL for (int t = 0; t < 4; t++) {
        const Tap tap = same_bits<Tap>(taps.bits[t]);
        if (!is_tap(tap)) continue;
        keep_branch();
        UNROLL for (int j = 0; j < RUN; j++)
          sums[j] = add_term(window[(first + t + j) % RING], tap, sums[j]);
      }
      if (done + first + 4 >= count) return;
    }
  }
}
