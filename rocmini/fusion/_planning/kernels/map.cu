// A formula on every item. loops.py writes `Arrays`. A result may take the place of what it read.

constexpr int POSITION = STREAMS - 1;  // along the fastest axis

KERNEL(PARAMETERS Job job, Layout layout) {
  const Arrays arrays = {ARRAYS};
  NO_UNROLL for (i64 thread = grid_thread(THREADS); thread < job.threads;
                 thread += grid_threads(THREADS)) {
    const Offsets first = offsets_of(thread, layout);
    const i32 left = smaller<i64>(job.length - 1 - first[POSITION], THREADS * ROUNDS);
    // Rounds past the end redo the last item, so that no branch lies between the loads.
    const auto at = [&](int round) {
      Offsets moved = first;
      const i32 ahead = smaller(round * i32(job.lanes), left);
      UNROLL for (int s = 0; s < POSITION; s++) moved.of[s] += ahead * job.stride[s];
      return moved;
    };
    Results results[ROUNDS];
    UNROLL for (int round = 0; round < ROUNDS; round++)
      results[round] = arrays.evaluated(at(round), job);
    UNROLL for (int round = 0; round < ROUNDS; round++)
      if (round * i32(job.lanes) <= left) arrays.store(at(round), results[round]);
  }
}
