// Adds a hash of an array's bits to `found`, to tell later whether it has been written.
#include "runtime/kernels/layout.cuh"

DEVICE u64 mixed(u64 bits) {
  bits *= 0x9e3779b97f4a7c15;
  return bits ^ bits >> 32;
}

KERNEL(const Piece* array, int* found, i64 pieces, Layout layout) {
  u32 total = 0;
  for (i64 i = grid_thread(THREADS); i < pieces; i += grid_threads(THREADS))
    total += mixed(mixed(mixed(i) + array[offsets_of(i, layout)[0]]));
  total = sum_lanes(total, WAVE);
  if (threadIdx.x % WAVE == 0) atomicAdd(found, int(total));
}
