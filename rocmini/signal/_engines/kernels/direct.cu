// Direct correlation: out[i] is the sum of taps[t] * signal[start + i + t], along any axes.
//
// A block computes a tile along two axes. It takes the taps a piece at a time, and loads the part of
// the signal that each piece needs. The taps along further axes make more pieces. In the separable
// form, one row of taps runs along x, and a second along y, without a trip through memory.
//
// With ROUNDS the result is an integer, which the last bit of a sum can change. The terms are then
// added in the order of scipy.ndimage, and each product is rounded.
#include "signal/_engines/kernels/tile.cuh"

enum Stream { SIGNAL, OUTPUT, FIRST_X, FIRST_Y, PLANE };

// Tests the exponent's bits, since FMA contraction could change an arithmetic test.
template <class T> DEVICE bool is_finite(T) { return true; }
DEVICE bool is_finite(float x) { return (same_bits<u32>(x) << 1) < 0xffu << 24; }
DEVICE bool is_finite(double x) { return (same_bits<u64>(x) << 1) < 0x7ffull << 53; }
template <class R> DEVICE bool is_finite(Complex<R> z) { return is_finite(R(z.re)) & is_finite(R(z.im)); }

template <class T> DEVICE Out to_output(T sum, i64 divisor) {
  if constexpr (ROUNDS) {
    if (divisor > 1) sum /= divisor;
    return Out(sum < 0 ? u64(i64(sum)) : u64(sum));  // towards 0, and then it wraps
  } else return Out(sum);
}

// Part of the taps in LDS, the tile that it reads, and the tile of its sums.
struct Piece {
  const Tap* taps;  // in rows that are padded to a multiple of four
  int kx, ky;
  const Sum* in;
  int pitch;
  Sum* out;
  int x_pitch, y_pitch, nx, ny;
  bool is_first;
};

DEVICE void load_taps(Tap* taps, const Weight* from, int kx, int ky, i64 x_stride, i64 y_stride,
                      const Problem& problem) {
  const int pitch = (kx + 3) / 4 * 4;
  NO_UNROLL for (int i = threadIdx.x; i < pitch * ky; i += THREADS) {
    const int y = small_quotient(i, pitch), x = i - y * pitch;
    const Tap given = Tap(from[smaller(x, kx - 1) * x_stride + y * y_stride]);
    const bool exists = x < kx && !(problem.skips_zeros && given == Tap(0));
    taps[i] = tap_or_none(problem.conjugates ? conjugate(given) : given, exists);
  }
}

// The order of scipy.ndimage's filters along one axis. They begin with the middle tap and add the
// items of each symmetric or antisymmetric pair first, or else they begin with the last tap.
template <class S, class T> DEVICE void add_in_pairs(S (&)[RUN], const S*, const T*, int) {}
DEVICE void add_in_pairs(double (&sums)[RUN], const double* from, const double* taps, int count) {
  using T = double;
  const auto is_tiny = [](T x) { return larger(x, -x) <= 0x1p-52; };
  bool is_even = count % 2, is_odd = is_even;
  NO_UNROLL for (int t = 0; t < count / 2; t++) {
    is_even &= is_tiny(taps[t] - taps[count - 1 - t]);
    is_odd &= is_tiny(taps[t] + taps[count - 1 - t]);
  }
  const int lone = is_even || is_odd ? count / 2 : count - 1;
  const T sign = is_even ? 1 : -1;
  if (is_tap(taps[lone]))
    UNROLL for (int j = 0; j < RUN; j++) sums[j] = rounded_product(from[j + lone], taps[lone]);
  NO_UNROLL for (int t = 0; t < lone; t++) {
    const T tap = taps[t];
    if (!is_tap(tap)) continue;
    UNROLL for (int j = 0; j < RUN; j++) {
      const T item = from[j + t];
      sums[j] += rounded_product(is_even || is_odd ? item + sign * from[j + count - 1 - t] : item, tap);
    }
  }
}

// Calls finish(sums, x, y, to) for each run of outputs.
template <class Finish> DEVICE void add_piece(const Piece& piece, bool pairs, Finish finish) {
  const int runs = (piece.nx + RUN - 1) / RUN * piece.ny, groups = (piece.kx + 3) / 4;
  NO_UNROLL for (int i = threadIdx.x; i < runs; i += THREADS) {
    const int column = small_quotient(i, piece.ny), y = i - column * piece.ny, x = column * RUN;
    const Sum* from = piece.in + y * piece.pitch + x;
    Sum* to = piece.out + y * piece.y_pitch + x * piece.x_pitch;
    Sum sums[RUN];
    UNROLL for (int j = 0; j < RUN; j++) sums[j] = ROUNDS && !piece.is_first ? to[j] : Sum(0);
    if (ROUNDS && pairs) add_in_pairs(sums, from, piece.taps, piece.kx);
    const FourTaps* taps = reinterpret_cast<const FourTaps*>(piece.taps);
    NO_UNROLL for (int row = 0; row < piece.ky && !(ROUNDS && pairs); row++) {
      slide(sums, piece.kx, [&](int at) { return from[at]; }, [&](int t) { return taps[u32(t) / 4]; });
      from += piece.pitch, taps += groups;
    }
    finish(sums, x, y, to);
  }
}

// The part of a piece's tile that lies inside the signal.
struct Inside {
  int x0, x1, y0, y1;
};

// Zeros stand in for the items of an ABSENT edge, unless a tap is not finite.
DEVICE Sum sum_inside(const Piece& piece, const Inside& inside, int x, int y) {
  Sum sum = Sum(0);
  const int pitch = (piece.kx + 3) / 4 * 4;
  NO_UNROLL for (int row = larger(0, inside.y0 - y); row < smaller(piece.ky, inside.y1 - y); row++)
    NO_UNROLL for (int t = larger(0, inside.x0 - x); t < smaller(piece.kx, inside.x1 - x); t++)
      sum = add_term(piece.in[(y + row) * piece.pitch + x + t], piece.taps[row * pitch + t], sum);
  return sum;
}

// The first and the last pass keep their sums in rows. Each piece has its own, which keeps long sums
// accurate.
DEVICE void add_rows(const Piece& piece, bool pairs, bool is_cut, const Inside& inside) {
  add_piece(piece, pairs, [&](Sum (&sums)[RUN], int x, int y, Sum* to) {
    const bool adds = !ROUNDS && !piece.is_first;
    bool all_finite = true;
    if (is_cut && (x < inside.x0 || x + RUN + piece.kx > inside.x1 || y < inside.y0 || y + piece.ky > inside.y1))
      UNROLL for (int j = 0; j < RUN; j++) all_finite &= is_finite(sums[j]);
    if (!all_finite) {
      NO_UNROLL for (int j = 0; j < RUN; j++) {
        const Sum sum = sum_inside(piece, inside, x + j, y);
        to[j] = adds ? to[j] + sum : sum;
      }
      return;
    }
    if (adds) UNROLL for (int j = 0; j < RUN; j++) sums[j] = to[j] + sums[j];
    UNROLL for (int j = 0; j < RUN; j++) to[j] = sums[j];
  });
}

// Whether the tile holds a NaN or an infinity. It has barriers.
DEVICE bool needs_repair(Out* corner, const Tiling& tiling, int nx, int ny) {
  u32& found = lds_as<u32>();
  if (threadIdx.x == 0) found = 0;
  __syncthreads();
  bool all_finite = true;
  for_outputs(lds_items(), 0, corner, tiling, nx, ny,
              [&](const Sum&, const Out& item) { all_finite &= is_finite(item); });
  if (!all_finite) atomicAdd(&found, 1);
  __syncthreads();
  const bool result = found;
  __syncthreads();
  return result;
}

KERNEL_WITH_WAVES(RESIDENT, WAVES)(const In* signal, const Weight* weights, const Weight* second,
                                   Out* out, Sum fill, Problem problem, Layout layout) {
  const Tiling& tiling = problem.tiling;
  const Side &sx = tiling.side[X], &sy = tiling.side[Y];
  const Offsets at = offsets_of(blockIdx.x, layout);
  const int nx = smaller<i64>(tiling.width, sx.kept - at[FIRST_X]);
  const int ny = smaller<i64>(tiling.height, sy.kept - at[FIRST_Y]);
  const i64 x0 = at[FIRST_X] + sx.start, y0 = at[FIRST_Y] + sy.start;
  out += at[OUTPUT];
  if (problem.repairs && !needs_repair(out, tiling, nx, ny)) return;

  Tap* taps = reinterpret_cast<Tap*>(lds_items());
  Sum *in = lds_items() + tiling.in_start, *sums = lds_items() + tiling.out_start;
  const bool is_absent = sx.edge == ABSENT;
  if (second) {
    const int kx = sx.taps, ky = sy.taps, rows = ny + ky - 1;
    Tap* later = taps + (kx + 3) / 4 * 4;
    load_tile(in, tiling.in_pitch, signal + at[SIGNAL], tiling, x0, y0, nx + kx - 1, rows, fill);
    load_taps(taps, weights, kx, 1, sx.tap_stride, 0, problem);
    load_taps(later, second, ky, 1, sy.tap_stride, 0, problem);
    clear_margin(in, tiling.in_pitch, rows, nx + kx - 1, nx, kx);
    clear_margin(sums, tiling.out_pitch, nx, rows, ny, ky);
    await_copies();
    __syncthreads();
    // The first pass writes its rows as columns, rounded as if they were stored.
    const Piece first = {taps, kx, 1, in, tiling.in_pitch, sums, tiling.out_pitch, 1, nx, rows, true};
    add_piece(first, problem.pairs, [&](Sum (&found)[RUN], int, int y, Sum* to) {
      const bool is_filled = sy.edge == CONSTANT && u64(y0 + y) >= u64(sy.length);
      UNROLL for (int j = 0; j < RUN; j++)
        to[j * tiling.out_pitch] = is_filled ? fill : Sum(to_output(found[j], sx.divisor));
    });
    __syncthreads();
    const int pitch = problem.last_pitch;
    const Piece last = {later, ky, 1, sums, tiling.out_pitch, in, pitch, 1, ny, nx, true};
    add_piece(last, problem.pairs, [&](Sum (&found)[RUN], int y, int x, Sum*) {
      UNROLL for (int j = 0; j < RUN; j++) in[(y + j) * pitch + x] = found[j];
    });
    __syncthreads();
    for_outputs(in, pitch, out, tiling, nx, ny,
                [&](Sum sum, Out& item) { item = to_output(sum, sy.divisor); });
    return;
  }

  // Taps that reach only absent items are left out.
  const int x_from = is_absent ? clamped(1 - x0 - nx, sx.taps) : 0;
  const int y_from = is_absent ? clamped(1 - y0 - ny, sy.taps) : 0;
  const int x_to = is_absent ? clamped(sx.length - x0, sx.taps) : sx.taps;
  const int y_to = is_absent ? clamped(sy.length - y0, sy.taps) : sy.taps;
  bool is_first = true;
  NO_UNROLL for (int plane = 0; plane < problem.planes; plane++) {
    const In* source = signal + at[SIGNAL];
    const Weight* weight = weights;
    bool is_outside = false;
    u64 place = at[PLANE], tap = plane;
    NO_UNROLL for (int a = 0; a < problem.further_axes; a++) {
      const Further& further = problem.further[a];
      const i64 position = modulo(place, further.kept), t = modulo(tap, further.taps);
      const i64 index = folded(position + further.side.start + t, further.side);
      place = quotient(place, further.kept), tap = quotient(tap, further.taps);
      source += index * further.side.in_stride, weight += t * further.side.tap_stride;
      is_outside |= index < 0;
    }
    if (is_outside && is_absent) continue;
    NO_UNROLL for (int ty = y_from; ty < y_to; ty += problem.piece_height) {
      NO_UNROLL for (int tx = x_from; tx < x_to; tx += tiling.piece) {
        const int kx = smaller(tiling.piece, x_to - tx), ky = smaller(problem.piece_height, y_to - ty);
        const int width = nx + kx - 1, rows = ny + ky - 1;
        load_tile(in, tiling.in_pitch, source, tiling, x0 + tx, y0 + ty, width, rows, fill, is_outside);
        load_taps(taps, weight + tx * sx.tap_stride + ty * sy.tap_stride, kx, ky, sx.tap_stride,
                  sy.tap_stride, problem);
        clear_margin(in, tiling.in_pitch, rows, width, nx, kx);
        await_copies();
        __syncthreads();
        const Piece piece = {taps, kx, ky, in, tiling.in_pitch, sums, 1, tiling.out_pitch, nx, ny, is_first};
        const Inside inside = {clamped(-x0 - tx, width), clamped(sx.length - x0 - tx, width),
                               clamped(-y0 - ty, rows), clamped(sy.length - y0 - ty, rows)};
        add_rows(piece, problem.pairs, is_absent, inside);
        __syncthreads();
        is_first = false;
      }
    }
  }
  for_outputs(sums, tiling.out_pitch, out, tiling, nx, ny,
              [&](Sum sum, Out& item) { item = to_output(sum, sx.divisor); });
}
