// Sums the terms of a piece of a filter, which is as many taps as have their items in LDS at once.
#include "signal/_filters/kernels/slide.cuh"
#include "signal/_filters/kernels/tile.cuh"

// Tests the exponent's bits, since FMA contraction could change an arithmetic test.
template <class T> DEVICE bool is_finite(T) { return true; }
DEVICE bool is_finite(float x) { return (same_bits<u32>(x) << 1) < 0xffu << 24; }
DEVICE bool is_finite(double x) { return (same_bits<u64>(x) << 1) < 0x7ffull << 53; }
template <class R> DEVICE bool is_finite(Complex<R> z) {
  return is_finite(R(z.re)) & is_finite(R(z.im));
}

template <class T> constexpr bool IS_COMPLEX = false;
template <class R> constexpr bool IS_COMPLEX<Complex<R>> = true;

// SciPy's filters along several axes leave out such a tap.
template <class T> DEVICE bool is_tiny(T) { return false; }
DEVICE bool is_tiny(double x) { return LIBRARY(fabs)(x) <= 0x1p-52; }

struct Piece {
  Tap* taps;  // each row is padded in front to a multiple of four
  Triple<int> count;
  Sum* in;
  int pitch, plane;
  Triple<int> size;  // of the outputs

  DEVICE int padding() const { return -count.x & 3; }
  DEVICE int tap_pitch() const { return count.x + padding(); }

  DEVICE void load_taps(const Weight* from, const Triple<i64>& stride,
                        const Problem& problem) const {
    NO_UNROLL for (int i = threadIdx.x; i < count.x * count.y * count.z; i += THREADS) {
      const int row = small_quotient(i, count.x), z = small_quotient(row, count.y);
      const int x = i - row * count.x, y = row - z * count.y;
      const Weight* weight = past(from, x * stride.x + y * stride.y + z * stride.z);
      Tap* to = taps + row * tap_pitch() + padding() + x;
      if (IS_COMPLEX<Tap> && problem.conjugates) *to = conjugate(Tap(*weight));
      else if (ROUNDS && !problem.pairs) *to = is_tiny(Tap(*weight)) ? Tap(0) : Tap(*weight);
      else stage_item(to, weight);
    }
  }

  // A row's last run reads, and does not use, some items past its end.
  DEVICE void clear_margins() const {
    const int rows = size.y + count.y - 1, end = (size.x + RUN - 1) / RUN * RUN;
    if (end == size.x) return;
    NO_UNROLL for (int i = threadIdx.x; i < rows * (size.z + count.z - 1); i += THREADS) {
      const int z = small_quotient(i, rows);
      Sum* row = in + z * plane + (i - z * rows) * pitch + count.x - 1;
      NO_UNROLL for (int x = size.x; x < end; x++) row[x] = Sum(0);
    }
  }

  template <class Test> DEVICE bool has_tap(Test test) const {
    bool found = false;
    NO_UNROLL for (int row = 0; row < count.y * count.z; row++)
      NO_UNROLL for (int t = 0; t < count.x; t++)
        found |= test(taps[row * tap_pitch() + padding() + t]);
    return found;
  }

  // Adds one output's terms for the taps from `low` to `high`.
  DEVICE Sum add_plainly(Sum sum, const Sum* items, Triple<int> low, Triple<int> high,
                         bool skips_zeros) const {
    NO_UNROLL for (int z = low.z; z < high.z; z++) {
      NO_UNROLL for (int y = low.y; y < high.y; y++) {
        const Sum* item = items + z * plane + y * pitch + low.x;
        const Tap* tap = taps + (z * count.y + y) * tap_pitch() + padding() + low.x;
        repeat(high.x - low.x, [&] {
          const Sum next = add_term(*item++, *tap, sum);
          if (!(skips_zeros & (*tap++ == Tap(0)))) sum = next;
        });
      }
    }
    return sum;
  }

  DEVICE void add_run(Sum (&sums)[RUN], const Sum* items) const {
    const Tap* tap = taps;
    NO_UNROLL for (int z = 0; z < count.z; z++) {
      NO_UNROLL for (int y = 0; y < count.y; y++) {
        const Sum* item = items + z * plane + y * pitch;
        tap += padding();
        slide(
            sums, count.x, [&] { return *item++; }, [&] { return *tap++; },
            [&] { return *reinterpret_cast<const FourTaps*>((tap += 4) - 4); });
      }
    }
  }
};

// 1 for symmetric taps, -1 for antisymmetric ones and otherwise 0, by SciPy's test. Every lane must
// reach it.
template <class T> DEVICE int symmetry(const T*, int) { return 0; }
DEVICE int symmetry(const double* taps, int count) {
  bool is_even = count % 2, is_odd = is_even;
  NO_UNROLL for (int t = threadIdx.x % WAVE; t < count / 2; t += WAVE) {
    is_even &= is_tiny(taps[t] - taps[count - 1 - t]);
    is_odd &= is_tiny(taps[t] + taps[count - 1 - t]);
  }
  const bool differs = wave_ballot(!is_even), is_not_opposite = wave_ballot(!is_odd);
  return !differs ? 1 : is_not_opposite ? 0 : -1;
}

// The order of scipy.ndimage's filters along one axis. They begin with the middle tap and add the
// items of each symmetric or antisymmetric pair first, or else they begin with the last tap.
template <class S, class T> DEVICE void add_in_pairs(S (&)[RUN], const S*, const T*, int, int) {}
DEVICE void add_in_pairs(double (&sums)[RUN], const double* items, const double* taps, int count,
                         int symmetry) {
  const int lone = symmetry ? count / 2 : count - 1;
  const double sign = symmetry;
  UNROLL for (int j = 0; j < RUN; j++) sums[j] = rounded_product(items[j + lone], taps[lone]);
  if (!symmetry) {
    NO_UNROLL for (int t = 0; t < lone; t++)
      UNROLL for (int j = 0; j < RUN; j++) sums[j] += rounded_product(items[j + t], taps[t]);
    return;
  }
  // The two windows slide towards each other.
  double left[RUN], right[RUN];
  UNROLL for (int j = 0; j < RUN; j++) left[j] = items[j], right[j] = items[j + count - 1];
  NO_UNROLL for (int done = 0;; done += RUN) {
    UNROLL for (int t = 0; t < RUN; t++) {
      if (done + t >= lone) return;
      const double tap = taps[done + t];
      UNROLL for (int j = 0; j < RUN; j++)
        sums[j] += rounded_product(left[(j + t) % RUN] + sign * right[(j + RUN - t) % RUN], tap);
      left[t] = items[done + t + RUN], right[RUN - 1 - t] = items[count - 2 - done - t];
    }
  }
}
