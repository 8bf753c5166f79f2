// Direct correlation: out[i] is the sum of taps[t] * signal[start + i + t], along any axes.
//
// A block computes one tile. It takes the taps a piece at a time, and loads the part of the signal
// that each piece needs. Taps along further axes than the tile's make more pieces. In the separable
// form, one row of taps runs along x and a second along y, without a trip through memory.
//
// With ROUNDS the result is an integer, which the last bit of a sum can change. The terms are then
// added in the order of scipy.ndimage, and each product is rounded.
#include "signal/_filters/kernels/piece.cuh"

template <class T> DEVICE Out to_output(T sum, int divisor) {
  if constexpr (ROUNDS) {
    if (divisor > 1) keep_branch(), sum /= divisor;
    // Towards 0. Out of range, short integers wrap, as in SciPy and CuPy.
    if constexpr (sizeof(Out) < 4 || IS_SAME<Out, i32>) return Out(i32(sum));
    else return Out(sum < 0 ? u64(i64(sum)) : u64(sum));
  } else return Out(sum);
}

// Piece number `index` of a plane of taps, for this block's tile.
struct Part {
  Triple<int> tap = {0, 0, 0};  // its first
  Triple<i64> start;            // of its items
  Piece piece;

  DEVICE Part(const Problem& problem, u32 index) {
    const Tiling& tiling = problem.tiling;
    const Side* side = tiling.side;
    const Tile tile(tiling);
    Triple<int> count = {problem.piece[X], problem.piece[Y], problem.piece[Z]};
    if (problem.has_pieces) {
      const u32 row = quotient(index, problem.pieces[X]), z = quotient(row, problem.pieces[Y]);
      tap.x = (index - row * problem.pieces[X].value) * count.x;
      tap.y = (row - z * problem.pieces[Y].value) * count.y;
      tap.z = (z - quotient(z, problem.pieces[Z]) * problem.pieces[Z].value) * count.z;
      count = {smaller(count.x, side[X].taps - tap.x), smaller(count.y, side[Y].taps - tap.y),
               smaller(count.z, side[Z].taps - tap.z)};
    }
    start = {tile.first.x + side[X].start + tap.x, tile.first.y + side[Y].start + tap.y,
             tile.first.z + side[Z].start + tap.z};
    piece = {reinterpret_cast<Tap*>(lds_items()),
             count,
             lds_items() + tiling.in_start,
             tiling.in_pitch,
             tiling.in_plane,
             {tile.size.x, tile.size.y + problem.second_reach, tile.size.z}};
  }
};

// The second pass of the separable form reads the first one's columns as rows.
DEVICE Piece second_piece(const Problem& problem) {
  const Triple<int> size = Tile(problem.tiling).size;
  return {reinterpret_cast<Tap*>(lds_items()) + problem.second_taps,
          {problem.second_reach + 1, 1, 1},
          lds_items() + problem.tiling.out_start,
          problem.pitch[X],
          problem.pitch[Z],
          {size.y, size.x, size.z}};
}

DEVICE bool has_false_terms(const Piece& piece, const Problem& problem) {
  if (!problem.skips_zeros && problem.tiling.side[X].edge != ABSENT) return false;
  return piece.has_tap(
      [&](Tap tap) { return problem.skips_zeros ? tap == Tap(0) : !is_finite(tap); });
}

// A piece's runs of outputs are the jobs of a block's threads.
struct Job {
  Triple<int> at;
  const Sum* items;

  DEVICE Job(const Piece& piece, int job, int run) {
    const int rows = piece.size.y * piece.size.z, column = small_quotient(job, rows);
    const int row = job - column * rows, z = small_quotient(row, piece.size.y);
    at = {column * run, row - z * piece.size.y, z};
    items = piece.in + z * piece.plane + at.y * piece.pitch + at.x;
  }
  DEVICE Sum* result(Sum* out, const int (&pitch)[3]) const {
    return out + at.x * pitch[X] + at.y * pitch[Y] + at.z * pitch[Z];
  }
};

// Adds a piece to the sums, or starts them. Each piece has a sum of its own, which keeps long sums
// accurate.
template <bool IS_SECOND>
DEVICE void add_piece(const Problem& given, u32 index, bool adds, Sum fill) {
  const auto piece_of = [&](const Problem& problem) {
    return IS_SECOND ? second_piece(problem) : Part(problem, index).piece;
  };
  const auto result = [&](const Problem& problem, const Job& job) {
    if (IS_SECOND) return job.result(lds_items() + problem.tiling.in_start, problem.last_pitch);
    return job.result(lds_items() + problem.tiling.out_start, problem.pitch);
  };
  const auto store = [&](auto& sums, Sum* to, int y) {
    const Problem& problem = reread(given);
    const Side* side = problem.tiling.side;
    if (!IS_SECOND && problem.second_taps) {
      // The first pass is rounded as if it were stored, and has the edge of the second.
      if (ROUNDS || sizeof(Out) < sizeof(Sum))
        UNROLL for (Sum& sum : sums) sum = Sum(to_output(sum, side[X].divisor));
      if (side[Y].edge == CONSTANT && u64(Part(problem, 0).start.y + y) >= u64(side[Y].length))
        UNROLL for (Sum& sum : sums) sum = fill;
    }
    if (!ROUNDS && adds) {
      const Sum* earlier = to;
      UNROLL for (Sum& sum : sums) sum = *earlier++ + sum;
    }
    const int pitch = IS_SECOND ? problem.last_pitch[X] : problem.pitch[X];
    UNROLL for (Sum& sum : sums) *to = sum, to += pitch;
  };

  u32 doubtful = given.is_small;  // a bit for each of this thread's jobs
  if (!doubtful) {
    const Piece first = piece_of(reread(given));
    const int jobs = first.size.y * first.size.z * ((first.size.x + RUN - 1) / RUN);
    const int sign =
        ROUNDS && given.pairs ? symmetry(first.taps + first.padding(), first.count.x) : 0;
    NO_UNROLL for (int i = threadIdx.x; i < jobs; i += THREADS) {
      const Piece piece = ROUNDS ? piece_of(reread(given)) : first;  // which saves registers
      const Job job(piece, i, RUN);
      Sum *to = result(reread(given), job), sums[RUN];
      UNROLL for (int j = 0; j < RUN; j++) sums[j] = ROUNDS && adds ? to[j] : Sum(0);
      if (ROUNDS && reread(given).pairs)
        add_in_pairs(sums, job.items, piece.taps + piece.padding(), piece.count.x, sign);
      else piece.add_run(sums, job.items);
      // A term that should not exist is a zero times something, so it can only add a NaN.
      Sum all = sums[0];
      UNROLL for (int j = 1; j < RUN; j++) all = all + sums[j];
      if (!is_finite(all) && has_false_terms(piece, reread(given))) doubtful |= 1u << i / THREADS;
      else store(sums, to, job.at.y);
    }
  }
  NO_UNROLL for (int i = threadIdx.x; doubtful; i += THREADS, doubtful >>= 1) {
    NO_UNROLL for (int j = 0; doubtful & 1 && j < (given.is_small ? 1 : RUN); j++) {
      const Problem& problem = reread(given);
      const Piece piece = piece_of(problem);
      const Job job(piece, i, problem.is_small ? 1 : RUN);
      if (job.at.x + j >= piece.size.x) break;
      Triple<int> low = {0, 0, 0}, high = piece.count;
      if (const Side* side = problem.tiling.side; !ROUNDS && side[X].edge == ABSENT) {
        const Triple<i64> start = Part(problem, index).start;
        const Triple<i64> at = {start.x + job.at.x + j, start.y + job.at.y, start.z + job.at.z};
        low = {clamped(-at.x, high.x), clamped(-at.y, high.y), clamped(-at.z, high.z)};
        high = {clamped(side[X].length - at.x, high.x), clamped(side[Y].length - at.y, high.y),
                clamped(side[Z].length - at.z, high.z)};
      }
      Sum* to = result(problem, job) + j * (IS_SECOND ? problem.last_pitch[X] : problem.pitch[X]);
      Sum sum[] = {piece.add_plainly(ROUNDS && adds ? *to : Sum(0), job.items + j, low, high,
                                     problem.skips_zeros)};
      store(sum, to, job.at.y);
    }
  }
}

// Whether the tile holds a NaN or an infinity. It has barriers.
DEVICE bool needs_repair(Out* plane, const Tiling& tiling) {
  u32& found = lds_as<u32>();
  if (threadIdx.x == 0) found = 0;
  __syncthreads();
  bool all_finite = true;
  for_outputs(lds_items(), plane, tiling,
              [&](const Sum&, const Out& item) { all_finite &= is_finite(item); });
  if (!all_finite) atomicAdd(&found, 1);
  __syncthreads();
  const bool result = found;
  __syncthreads();
  return result;
}

// Moves to one plane of taps, along the axes that the tile lacks. False if it lies outside the
// signal.
DEVICE bool find_plane(const In*& signal, const Weight*& weights, const Problem& problem, u64 place,
                       u64 tap) {
  bool is_inside = true;
  NO_UNROLL for (int a = 0; a < problem.further_axes; a++) {
    const Further& further = problem.further[a];
    const i64 position = modulo(place, further.kept), t = modulo(tap, further.taps);
    const i64 index = folded(position + further.side.start + t, further.side);
    place = quotient(place, further.kept), tap = quotient(tap, further.taps);
    signal = past(signal, index * further.side.in_stride);
    weights = past(weights, t * further.side.tap_stride);
    is_inside &= index >= 0;
  }
  return is_inside;
}

// Starts to load a piece's items and taps. False if it has only ABSENT items.
DEVICE bool load_piece(const In* signal, const Weight* weights, const Problem& given, u32 index,
                       u64 place, Sum fill) {
  bool is_inside = true;
  if (given.further_axes)
    is_inside =
        find_plane(signal, weights, reread(given), place, quotient(index, given.pieces_a_plane));
  const Problem& problem = reread(given);
  const Side* side = problem.tiling.side;
  const Part part(problem, index);
  const Piece& piece = part.piece;
  const Triple<int> box = {piece.size.x + piece.count.x - 1, piece.size.y + piece.count.y - 1,
                           piece.size.z + piece.count.z - 1};
  if (problem.has_pieces) {
    const auto meets = [&](int a) {
      return part.start[a] + box[a] > 0 && part.start[a] < side[a].length;
    };
    if (side[X].edge == ABSENT && !(is_inside && meets(X) && meets(Y) && meets(Z))) return false;
    weights = past(weights, part.tap.x * side[X].tap_stride + part.tap.y * side[Y].tap_stride +
                                part.tap.z * side[Z].tap_stride);
  }
  piece.load_taps(weights, {side[X].tap_stride, side[Y].tap_stride, side[Z].tap_stride},
                  problem);
  if (!problem.is_small) piece.clear_margins();
  load_tile(piece.in, signal, reread(given).tiling, part.start, box, fill, !is_inside);
  return true;
}

KERNEL_WITH_WAVES(RESIDENT, WAVES)(const In* signal, const Weight* weights, const Weight* second,
                                   Out* out, Sum fill, Problem argument, Layout layout) {
  const Problem& given =
      argument_at<4 * sizeof(void*) + larger(sizeof(Sum), alignof(Problem))>(argument);
  const Offsets at = outer_offsets(given.tiling, layout);
  signal = past(signal, at[SIGNAL]), out = past(out, at[OUTPUT]);
  weights = past(weights, given.first_tap);
  if (given.repairs && !needs_repair(out, reread(given).tiling)) return;

  bool adds = false;
  NO_UNROLL for (int index = 0; index < given.all_pieces; index++) {
    if (!load_piece(signal, weights, reread(given), index, at[PLANE], fill)) continue;
    if (second) {
      const Problem& problem = reread(given);
      const Piece later = second_piece(problem);
      later.load_taps(second, {problem.tiling.side[Y].tap_stride, 0, 0}, problem);
      later.clear_margins();
    }
    await_copies();
    __syncthreads();
    add_piece<false>(reread(given), index, adds, fill);
    __syncthreads();
    adds = true;
  }
  if (second) {
    add_piece<true>(reread(given), 0, false, fill);
    __syncthreads();
  }
  const Tiling& tiling = reread(given).tiling;
  const int divisor = tiling.side[second ? Y : X].divisor;
  for_outputs(lds_items() + (second ? tiling.in_start : tiling.out_start), out, tiling,
              [&](Sum sum, Out& item) { item = to_output(sum, divisor); });
}
