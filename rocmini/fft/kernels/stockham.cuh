// Stockham passes on registers, exchanging through LDS. LANES threads share each of LINES lines.

// A thread's line within the block, and its lane on that line.
struct Seat {
  u32 line, lane;

  // Across: neighbouring threads take neighbouring lines, as columns need.
  DEVICE static Seat of(bool across) {
    const u32 thread = threadIdx.x;
    if (across) return {thread % LINES, thread / LINES};
    return {thread / LANES, thread % LANES};
  }
};

CONSTEXPR int radix_product(int passes) {
  int product = 1;
  for (int pass = 0; pass < passes; pass++) product *= RADIX(pass);
  return product;
}

template <int PASS> struct Pass {
  static constexpr u32 R = RADIX(PASS), BEFORE = radix_product(PASS), DONE = BEFORE * R;
  static constexpr u32 BUTTERFLIES = N / R, ROUNDS = (BUTTERFLIES + LANES - 1) / LANES;

  // Threads change seats for free at an exchange: that is how a store is transposed.
  DEVICE static Seat seat() {
    return Seat::of(PASS == 0 ? LOAD_ACROSS : STORE_ACROSS || (LOAD_ACROSS && PASS < PASSES - 1));
  }

  // Calls visit(values, b) for each of this thread's butterflies. Its input j is at position
  // b + j * BUTTERFLIES, and its output j at first_output(b) + j * BEFORE.
  template <class Visit> DEVICE static void for_butterflies(Z (&v)[REGISTERS], Visit visit) {
    UNROLL for (u32 round = 0; round < ROUNDS; round++) {
      const u32 b = seat().lane + round * LANES;
      if ((round + 1) * LANES <= BUTTERFLIES || b < BUTTERFLIES) visit(v + round * R, b);
    }
  }

  DEVICE static u32 first_output(u32 b, u32 pad = 0) {
    return b / BEFORE * (DONE + pad) + b % BEFORE;
  }

  DEVICE static void compute(Z (&v)[REGISTERS], const Z* __restrict__ twiddles) {
    for_butterflies(v, [&](Z* values, u32 b) {
      if constexpr (BEFORE > 1) {
        const Z* column = twiddles + (BEFORE - 1) + b % BEFORE;
        Z w[R];  // products are cheaper than loads, so only the powers of two are loaded
        UNROLL for (u32 j = 1; j < R; j++) {
          const u32 low = j & -j;
          w[j] = low == j ? column[(j - 1) * BEFORE] : w[low] * w[j - low];
          values[j] = values[j] * w[j];
        }
      }
      butterfly<R>(values);
    });
  }
};

template <bool> struct SlotOf { using Type = Z; };
template <> struct SlotOf<true> { using Type = Real; };

struct Exchange {
  SlotOf<SPLIT>::Type slot[LINES * PITCH];
};

// Hands the outputs of one pass to the threads that need them in the next.
template <int PASS, class Part> DEVICE void exchange(Z (&v)[REGISTERS], bool lds_in_use, Part part) {
  using From = Pass<PASS>;
  using To = Pass<PASS + 1>;
  constexpr u32 pad = PAD(PASS), stride = To::BUTTERFLIES + To::BUTTERFLIES / From::DONE * pad;
  auto& lds = lds_as<Exchange>();
  if (lds_in_use) __syncthreads();
  From::for_butterflies(v, [&](Z* values, u32 b) {
    const u32 first = From::seat().line * PITCH + From::first_output(b, pad);
    UNROLL for (u32 j = 0; j < From::R; j++) lds.slot[first + j * From::BEFORE] = part(values[j]);
  });
  __syncthreads();
  To::for_butterflies(v, [&](Z* values, u32 b) {
    const u32 first = To::seat().line * PITCH + b + b / From::DONE * pad;
    UNROLL for (u32 j = 0; j < To::R; j++) part(values[j]) = lds.slot[first + j * stride];
  });
}

// From the inputs of the first pass to the outputs of the last.
template <int PASS = 0>
DEVICE void transform(Z (&v)[REGISTERS], const Z* __restrict__ twiddles, bool lds_in_use) {
  Pass<PASS>::compute(v, twiddles);
  if constexpr (PASS + 1 < PASSES) {
    if constexpr (SPLIT) {
      exchange<PASS>(v, lds_in_use, [](auto& z) -> auto& { return z.re; });
      exchange<PASS>(v, true, [](auto& z) -> auto& { return z.im; });
    } else {
      exchange<PASS>(v, lds_in_use, [](auto& z) -> auto& { return z; });
    }
    transform<PASS + 1>(v, twiddles, true);
  }
}
