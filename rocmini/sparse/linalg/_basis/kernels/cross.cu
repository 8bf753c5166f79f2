// Partial sums of the dot products of `count` vectors with `width` others. Each wave takes a part of
// one tile, and neighbouring waves read the same entries. `partials` has a row for each part.
#include "sparse/linalg/_basis/kernels/tiles.cuh"

KERNEL(const T* __restrict__ left, i64 left_pitch, i64 count, const T* __restrict__ right,
       i64 right_pitch, i64 width, i64 n, i64 parts, Wide* __restrict__ partials, i64 pitch) {
  const u32 wave = blockIdx.x * (THREADS / WAVE) + threadIdx.x / WAVE;
  const u32 across = (width + COLUMNS - 1) / COLUMNS, tiles = across * ((count + ROWS - 1) / ROWS);
  const u32 tile = wave % tiles, part = wave / tiles;
  if (part >= parts) return;
  const Corner corner = {tile / across * ROWS, tile % across * COLUMNS};
  Wide sum[ROWS][COLUMNS] = {};
  add_dots({left, left_pitch, count}, {right, right_pitch, width}, corner, n, part, parts, sum);
  UNROLL for (int i = 0; i < ROWS; i++)
    UNROLL for (int j = 0; j < COLUMNS; j++) {
      const Wide partial = sum_lanes(sum[i][j], WAVE);
      if (threadIdx.x % WAVE == 0 && corner.row + i < count && corner.column + j < width)
        partials[part * pitch + (corner.row + i) * width + corner.column + j] = partial;
    }
}
