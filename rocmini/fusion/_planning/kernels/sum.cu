// Sums of a formula over some axes. loops.py writes `Arrays`.
//
// Several blocks may share a tile of results. Whichever ends last adds their parts, always in the
// same order, so no block waits for another and every run gives the same bits.

constexpr int OUT = STREAMS - 1;

template <class T> DEVICE T divided(T total, i64 by) { return by == 1 ? total : total / T(by); }
template <class R> DEVICE Complex<R> divided(Complex<R> total, i64 by) {
  return {divided(total.re, by), divided(total.im, by)};
}

KERNEL(PARAMETERS Out* out, Total* partials, int* tickets, Job job, Layout kept, Layout summed) {
  const Arrays arrays = {ARRAYS};
  auto& lds = lds_as<Lds>();
  const u32 bits = job.down_bits, down = 1 << bits, across = THREADS >> bits, parts = job.parts;
  const u32 row = job.is_across ? threadIdx.x / across : threadIdx.x & (down - 1);
  const u32 column = job.is_across ? threadIdx.x & (across - 1) : threadIdx.x >> bits;
  const auto sum_down = [&](Total total) {
    for (u32 half = down / 2; half > 0; half /= 2) {
      if (row >= half && row < 2 * half) lds.totals[row * across + column] = total;
      __syncthreads();
      if (row < half) total = op::add(total, lds.totals[(row + half) * across + column]);
    }
    __syncthreads();
    return total;
  };

  const u32 part = blockIdx.x % parts;
  NO_UNROLL for (i64 tile = blockIdx.x / parts; tile < job.tiles; tile += gridDim.x / parts) {
    const i64 result = tile * across + column;
    const Position start = position_of<KEPT_RANK>(smaller(result, job.results - 1), kept);
    const Offset terms = job.terms, step = parts * down * ROUNDS;
    Total total = Total(0);
    NO_UNROLL for (Offset first = part * down * ROUNDS + row; first < terms; first += step) {
      Items items[ROUNDS];
      UNROLL for (int round = 0; round < ROUNDS; round++) {
        const Offset term = smaller<Offset>(first + round * down, terms - 1);
        Position at = position_of<SUMMED_RANK>(term, summed);
        UNROLL for (int s = 0; s < OUT; s++) at.of[s] += start[s];
        items[round] = arrays.loaded(at, job);
      }
      Out few = Out(0);  // widened together, since some cards are slow at that
      UNROLL for (int round = 0; round < ROUNDS; round++) {
        const Out term = op::as<Out>(arrays.evaluated(items[round]).of_0);
        few = op::add(few, op::where(first + Offset(round * down) < terms, term, Out(0)));
      }
      total = op::add(total, op::as<Total>(few));
    }
    total = sum_down(total);

    if (parts > 1) {
      Total* own = partials + tile * parts * across + column;
      if (row == 0) own[part * across] = total;
      __threadfence();
      __syncthreads();
      if (threadIdx.x == 0) lds.ticket = atomicAdd(tickets + tile, 1);
      __syncthreads();
      if (lds.ticket != parts - 1) return;
      __threadfence();
      total = Total(0);
      for (u32 p = row; p < parts; p += down) total = op::add(total, own[p * across]);
      total = sum_down(total);
    }
    if (row == 0 && result < job.results)
      out[start[OUT]] = op::as<Out>(divided(total, job.divisor));
  }
}
