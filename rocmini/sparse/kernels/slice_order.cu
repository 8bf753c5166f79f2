// For each entry of a sliced matrix, its place in CSR.
#include "sparse/kernels/slices.cuh"

KERNEL(const Slice* __restrict__ slices, const u8* __restrict__ lengths,
       const i32* __restrict__ row_starts, i32* __restrict__ order, i64 seats) {
  const i64 seat = grid_thread(THREADS);
  if (seat >= seats) return;
  const Slice slice = slices[seat / WAVE];
  const u32 length = lengths[seat] == LONG_ROW ? 0 : lengths[seat];
  u32 next = slice.first_entry;
  for (u32 slot = 0; slot < u32(slice.width); slot++) {
    const u32 at = count_off(slot < length, next);
    if (slot < length) order[at] = row_starts[seat] + slot;
  }
}
