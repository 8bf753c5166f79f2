// Shares a run of levels among threads: one level for many blocks, or many levels for one block.

// Calls visit(place, lane, lanes, exists) in whole waves. `place` is a row's place in the order of
// levels, and `lanes` neighbouring threads share the row. This is block `part` of `parts`.
template <class Visit>
DEVICE void for_rows(const Level* __restrict__ levels, i64 count, u32 part, u32 parts, Visit visit) {
  Level next = levels[0];
  for (i64 number = 0; number < count; number++) {
    const Level level = next;
    next = levels[smaller(number + 1, count - 1)];
    const i64 items = (level.stop - level.start) << level.lane_bits;
    const int lanes = 1 << level.lane_bits;
    for (i64 item = i64(part) * THREADS + threadIdx.x; item - threadIdx.x % WAVE < items;
         item += i64(parts) * THREADS)
      visit(level.start + (smaller(item, items - 1) >> level.lane_bits), int(item & (lanes - 1)),
            lanes, item < items);
    __syncthreads();
  }
}
