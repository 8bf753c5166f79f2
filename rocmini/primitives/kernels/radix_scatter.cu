// One stable pass of a radix sort, for keys and for the PAYLOADS arrays that move with them.
//
// Each wave ranks consecutive keys among those with the same digit. The block then puts its tile in
// order in LDS, so that each digit leaves as one run. No block waits for another.
#include "primitives/kernels/scan.cuh"

constexpr int TILE = THREADS * ROUNDS, WAVES = THREADS / WAVE;
using Lanes = Word<WAVE / 8>;

// The keys of this wave that have this digit and come earlier. `seen` counts them, by digit.
DEVICE u32 rank_in_wave(u32 digit, i32* seen) {
  Lanes alike = ~Lanes(0);
  UNROLL for (u32 bit = 1; bit < THREADS; bit *= 2) {
    const Lanes set = wave_ballot(digit & bit);
    alike &= digit & bit ? set : ~set;
  }
  const int lane = threadIdx.x % WAVE, last = 63 - leading_zeros(alike);
  const int rank = count_ones(alike & ((Lanes(1) << lane) - 1));
  const i32 earlier = lane == last ? atomicAdd(seen + digit, rank + 1) : 0;
  return shuffle_from(earlier, last) + rank;
}

struct Tile {
  i64 start;
  u32 size;

  DEVICE u32 read_by_lane(int round) const {
    return (threadIdx.x / WAVE * ROUNDS + round) * WAVE + threadIdx.x % WAVE;
  }
  DEVICE bool wave_reads(int round) const { return read_by_lane(round) / WAVE * WAVE < size; }

  // A null array stands for the positions themselves.
  template <class T> DEVICE void load(T (&items)[ROUNDS], const T* __restrict__ from) const {
    if (from) {
      from += start;
      UNROLL for (int i = 0; i < ROUNDS; i++) items[i] = from[smaller(read_by_lane(i), size - 1)];
    } else if constexpr (sizeof(T) == sizeof(Index)) {
      UNROLL for (int i = 0; i < ROUNDS; i++) items[i] = start + read_by_lane(i);
    }
  }
  template <class T> DEVICE const T* stage(const T (&items)[ROUNDS], const u32 (&slot)[ROUNDS]) const {
    auto& staged = lds_as<T[TILE]>();
    __syncthreads();
    UNROLL for (int i = 0; i < ROUNDS; i++)
      if (read_by_lane(i) < size) staged[slot[i]] = items[i];
    __syncthreads();
    return staged;
  }
  template <class T> DEVICE void store(T* __restrict__ to, const T* staged) const {
    const Lds& lds = lds_as<Lds>();
    UNROLL for (int i = 0; i < ROUNDS; i++)
      if (const u32 at = i * THREADS + threadIdx.x; at < size)
        store_word(to + (lds.moves[lds.digits[at]] + at), staged[at]);
  }
};

// `starts` has the prefix sums of radix_count.cu. They start again at each digit if `is_by_digit`.
// A lone tile needs none.
KERNEL_WITH_RESIDENT(RESIDENT)(
    const Key* __restrict__ keys, const First* __restrict__ firsts,
    const Second* __restrict__ seconds, Key* __restrict__ sorted_keys,
    First* __restrict__ sorted_firsts, Second* __restrict__ sorted_seconds,
    const Index* __restrict__ starts, i64 size, i64 shift, i64 digits, i64 is_by_digit) {
  Lds& lds = lds_as<Lds>();
  auto& seen = lds_as<i32[WAVES][THREADS]>();  // until the keys are staged
  const i64 start = i64(blockIdx.x) * TILE;
  const Tile tile{start, u32(smaller<i64>(TILE, size - start))};
  const u32 wave = threadIdx.x / WAVE, last_digit = digits - 1;
  const auto digit_of = [&](Key key) { return u32(key >> shift) & last_digit; };

  Key key[ROUNDS];
  tile.load(key, keys);
  const i64 first_count = i64(smaller<u32>(threadIdx.x, last_digit)) * gridDim.x;
  Index run = starts ? starts[first_count + blockIdx.x] : 0;
  if (MAY_BE_BY_DIGIT && is_by_digit) {
    const int of_digit = starts[first_count + gridDim.x];
    run = (blockIdx.x ? run : 0) + total_before(threadIdx.x < digits ? of_digit : 0, lds.by_wave);
  }
  UNROLL for (int w = 0; w < WAVES; w++) seen[w][threadIdx.x] = 0;
  __syncthreads();
  u32 slot[ROUNDS];
  // Lanes past the end take the last digit, and so come after every key.
  UNROLL for (int i = 0; i < ROUNDS; i++) {
    const u32 digit = tile.read_by_lane(i) < tile.size ? digit_of(key[i]) : last_digit;
    slot[i] = tile.wave_reads(i) ? rank_in_wave(digit, seen[wave]) : 0;
  }
  __syncthreads();

  // From here on, each thread handles one digit.
  int count = 0;
  UNROLL for (int w = 0; w < WAVES; w++) count += seen[w][threadIdx.x];
  int next = total_before(count, lds.by_wave);
  lds.moves[threadIdx.x] = starts ? run - next : 0;
  UNROLL for (int w = 0; w < WAVES; w++) {
    const int own = seen[w][threadIdx.x];
    seen[w][threadIdx.x] = next, next += own;
  }
  __syncthreads();
  UNROLL for (int i = 0; i < ROUNDS; i++) {
    slot[i] += seen[wave][digit_of(key[i])];
    if (tile.read_by_lane(i) < tile.size) lds.digits[slot[i]] = digit_of(key[i]);
  }

  // The next array's loads are in flight while this one is stored.
  First first[ROUNDS];
  Second second[ROUNDS];
  const Key* staged_keys = tile.stage(key, slot);
  if (PAYLOADS > 0) tile.load(first, firsts);
  tile.store(sorted_keys, staged_keys);
  if (PAYLOADS == 0) return;
  const First* staged_firsts = tile.stage(first, slot);
  if (PAYLOADS > 1) tile.load(second, seconds);
  tile.store(sorted_firsts, staged_firsts);
  if (PAYLOADS > 1) tile.store(sorted_seconds, tile.stage(second, slot));
}
