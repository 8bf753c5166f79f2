// Moves a tile of a signal between memory and LDS.
//
// A tile has three axes. In LDS its rows run along x, which is the axis of the sliding sum,
// whatever that axis's stride in memory. Strides in memory are in bytes, and pitches in LDS are in
// items.
#include "runtime/kernels/layout.cuh"
#include "signal/_filters/kernels/staging.cuh"

constexpr int X = 0, Y = 1, Z = 2;
enum Stream { SIGNAL, OUTPUT, PLANE };

struct Lds {
  alignas(16) u8 bytes[LDS_BYTES];
};
DEVICE Sum* lds_items() { return reinterpret_cast<Sum*>(lds_as<Lds>().bytes); }

// n / by, for numbers below 2^20.
DEVICE int small_quotient(int n, int by) { return int((n + 0.5f) * rough_reciprocal(by)); }
// The same for numbers below 2^31.
DEVICE u32 quotient(u32 n, const Count& by) { return u32(u64(2 * n) * by.magic >> 32) >> by.shift; }
DEVICE int clamped(i64 n, int limit) { return smaller<i64>(larger<i64>(n, 0), limit); }

// The index that stands for a position, which may lie past either end. -1 stands for the fill
// value.
DEVICE i64 folded(i64 at, const Side& side) {
  if (u64(at) < u64(side.length)) return at;
  if (side.edge < NEAREST) return -1;
  if (side.edge == NEAREST) return at < 0 ? 0 : side.length - 1;
  const i64 period = side.period.value, beyond = modulo(at < 0 ? ~at : at, side.period);
  const i64 rest = at < 0 ? period - 1 - beyond : beyond;
  return rest < side.length ? rest : period - rest - (side.edge == REFLECT);
}

template <class T> struct Triple {
  T x, y, z;
  DEVICE T operator[](int axis) const { return axis == X ? x : axis == Y ? y : z; }
};

// This block's outputs. It is quicker to find them again than to keep them in registers.
struct Tile {
  Triple<i64> first;
  Triple<int> size;

  DEVICE Tile(const Tiling& tiling) {
    const auto place = [](const Tiles& tiles, i64& first, int& size) {
      const u32 rest = quotient(blockIdx.x, tiles.faster);
      const u32 index = rest - quotient(rest, tiles.count) * tiles.count.value;
      first = u64(index) * u32(tiles.size);
      size = index + 1 == tiles.count.value ? tiles.last_size : tiles.size;
    };
    place(tiling.tiles[X], first.x, size.x);
    place(tiling.tiles[Y], first.y, size.y);
    place(tiling.tiles[Z], first.z, size.z);
  }
};

// The block's place along the axes that a tile lacks.
DEVICE Offsets outer_offsets(const Tiling& tiling, const Layout& layout) {
  return layout.rank ? offsets_of(quotient(blockIdx.x, tiling.all_tiles), layout) : Offsets{};
}

// A thread's share of a box: some lines along the route's first axis, and evenly spaced items of
// each. Neighbouring lanes take neighbouring lines, or on a flat route neighbouring items.
struct Walk {
  int inner, lines, first_line = 0, line_step = 1, first_item = threadIdx.x, item_step = THREADS,
                    steps;

  DEVICE Walk(const Route& route, const Triple<int>& size) {
    inner = size[route.axis[1]], lines = inner * size[route.axis[2]];
    if (!route.is_flat) {
      line_step = smaller(lines, THREADS), item_step = small_quotient(THREADS, line_step);
      first_item = small_quotient(threadIdx.x, line_step);
      first_line = first_item < item_step ? threadIdx.x - first_item * line_step : lines;
    }
    steps = steps_below(size[route.axis[0]]);
  }
  DEVICE int steps_below(int end) const {
    return small_quotient(end - first_item + item_step - 1, item_step);
  }
  // Calls visit(i, j, the first item's place in LDS) for each line.
  template <class Visit> DEVICE void for_lines(const Route& route, Visit visit) const {
    NO_UNROLL for (int line = first_line; line < lines; line += line_step) {
      const int j = small_quotient(line, inner), i = line - j * inner;
      visit(i, j, first_item * route.pitch[0] + i * route.pitch[1] + j * route.pitch[2]);
    }
  }
};

// Loads the box of this size from `start` on, with the edges' items where it leaves the signal.
DEVICE void load_tile(Sum* tile, const In* plane, const Tiling& tiling, const Triple<i64>& start,
                      const Triple<int>& size, Sum fill, bool is_outside = false) {
  const Route& route = tiling.loading;
  const Walk walk(route, size);
  const Side &along = tiling.side[route.axis[0]], &inner = tiling.side[route.axis[1]],
             &outer = tiling.side[route.axis[2]];
  const i64 from = start[route.axis[0]], i0 = start[route.axis[1]], j0 = start[route.axis[2]];
  const bool is_inside = !is_outside & ((start.x | start.y | start.z) >= 0) &
                         (start.x + size.x <= tiling.side[X].length) &
                         (start.y + size.y <= tiling.side[Y].length) &
                         (start.z + size.z <= tiling.side[Z].length);
  int low = 0, high = walk.steps;
  if (!is_inside) {
    low = walk.steps_below(clamped(-from, size[route.axis[0]]));
    high = walk.steps_below(clamped(along.length - from, size[route.axis[0]]));
  }
  const int spacing = walk.item_step * route.pitch[0];
  const i64 step = walk.item_step * along.in_stride, first = from + walk.first_item;
  const i64 before = (first + (low - 1) * walk.item_step) * along.in_stride;
  walk.for_lines(route, [&](int i, int j, int place) {
    i64 a = i0 + i, b = j0 + j;
    if (!is_inside) a = is_outside ? -1 : folded(a, reread(inner)), b = folded(b, reread(outer));
    const In *line = past(plane, a * inner.in_stride + b * outer.in_stride),
             *item = past(line, before);
    const int inside = (a | b) < 0 ? 0 : high - low;
    Sum* to = tile + place;
    stage_items(to + low * spacing, spacing, inside, [&] { return item = past(item, step); });
    NO_UNROLL for (int rest = 0; rest < walk.steps - inside; rest++) {
      const int k = rest < low ? rest : rest + inside;
      const i64 at = (a | b) < 0 ? -1 : folded(first + k * walk.item_step, reread(along));
      if (at < 0) to[k * spacing] = fill;
      else stage_item(to + k * spacing, past(line, at * along.in_stride));
    }
  });
}

// Calls visit(item in LDS, item in memory) for each of a tile's outputs.
template <class Visit>
DEVICE void for_outputs(const Sum* sums, Out* plane, const Tiling& tiling, Visit visit) {
  const Route& route = tiling.storing;
  const Tile tile(tiling);
  const Walk walk(route, tile.size);
  const Side* side = tiling.side;
  Out* corner = past(plane, tile.first.x * side[X].out_stride + tile.first.y * side[Y].out_stride +
                                tile.first.z * side[Z].out_stride);
  const auto stride = [&](int i) { return tiling.side[route.axis[i]].out_stride; };
  const i64 step = walk.item_step * stride(0);
  const int spacing = walk.item_step * route.pitch[0];
  walk.for_lines(route, [&](int i, int j, int place) {
    const Sum* from = sums + place;
    Out* to = past(corner, walk.first_item * stride(0) + i * stride(1) + j * stride(2));
    repeat(walk.steps, [&] { visit(*from, *to), from += spacing, to = past(to, step); });
  });
}
