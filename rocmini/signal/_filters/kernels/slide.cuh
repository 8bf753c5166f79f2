// The sliding sum of a thread's RUN neighbouring outputs. RUN is odd, against bank conflicts.
#include "signal/_filters/kernels/multiply_add.cuh"

struct alignas(16) FourTaps {
  Word<sizeof(Tap)> bits[4];
};

template <class T> DEVICE Sum add_term(Sum item, T tap, Sum sum) {
  if constexpr (ROUNDS) return sum + rounded_product(item, tap);
  else return multiply_add(item, tap, sum);
}

// Adds item j + t times tap t to sums[j], for each t below `count`, in order. Each call of item()
// gives the next item. The first count % 4 taps come from tap(), and the others from four().
//
// The items turn in a ring of registers, so each tap costs one load for RUN multiply-adds.
template <class Items, class Taps, class Fours>
DEVICE void slide(Sum (&sums)[RUN], int count, Items item, Taps tap, Fours four) {
  constexpr int RING = RUN + 3;
  Sum ring[RING];
  const auto add = [&](int first, Tap factor) {
    UNROLL for (int j = 0; j < RUN; j++)
      sums[j] = add_term(ring[(first + j) % RING], factor, sums[j]);
  };
  const int odd = count & 3;
  UNROLL for (int t = 3; t > 0; t--) ring[RING - t] = t <= odd ? item() : Sum(0);
  UNROLL for (int i = 0; i < RUN - 1; i++) ring[i] = item();
  UNROLL for (int t = 3; t > 0; t--)
    if (t <= odd) keep_branch(), add(RING - t, tap());
  NO_UNROLL for (int left = count >> 2;; left -= RING / 4) {
    UNROLL for (int first = 0; first < RING; first += 4) {
      if (left <= first / 4) return;
      const FourTaps taps = four();
      UNROLL for (int i = first + RUN - 1; i < first + RING; i++) ring[i % RING] = item();
      UNROLL for (int t = 0; t < 4; t++) add(first + t, same_bits<Tap>(taps.bits[t]));
    }
  }
}
