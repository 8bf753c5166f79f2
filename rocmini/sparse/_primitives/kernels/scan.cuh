// Running totals of integers. Every thread of the wave, or of the block, must call these.

// Up to and including this lane.
template <class T> DEVICE T total_in_wave(T own) {
  UNROLL for (int step = 1; step < WAVE; step *= 2) {
    const T earlier = shuffle_up(own, step);
    if (step <= threadIdx.x % WAVE) own += earlier;
  }
  return own;
}

// Before this thread.
DEVICE int total_before(int own, int (&by_wave)[THREADS / WAVE]) {
  int total = total_in_wave(own);
  if (threadIdx.x % WAVE == WAVE - 1) by_wave[threadIdx.x / WAVE] = total;
  __syncthreads();
  for (int wave = 0; wave < threadIdx.x / WAVE; wave++) total += by_wave[wave];
  return total - own;
}
