// Shares a run of levels among threads: one level for many blocks, or many levels for one block.

// A thread's part in one round of its block. A barrier must follow each round.
struct Turn {
  Index place;  // of a row, in the order of levels
  int lanes;    // neighbouring threads that share the row
  bool exists, in_wave, in_block;  // whether this thread has a row; any in its wave; any at all

  DEVICE int lane() const { return threadIdx.x & (lanes - 1); }
};

// Of block `part`, among `parts`.
struct Turns {
  const Level* __restrict__ levels;
  u32 count, part, parts, number = 0;
  i64 done = 0;
  Level level = levels[0];

  DEVICE Turn next() {
    const i64 items = number < count ? (level.stop - level.start) << level.lane_bits : 0;
    const i64 item = done + i64(part) * THREADS + threadIdx.x;
    const Turn turn{Index(level.start + (item < items ? item >> level.lane_bits : 0)),
                    1 << level.lane_bits, item < items, item - threadIdx.x % WAVE < items, items > 0};
    done += i64(parts) * THREADS;
    if (done >= items) done = 0, level = levels[smaller(++number, count - 1)];
    return turn;
  }
};
