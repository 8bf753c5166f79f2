// The Gram matrix of `count` vectors, from column `first` on, in two launches.
//
// In the first, each wave stores partial sums for a tile of ROWS × COLUMNS dot products. Neighbouring
// waves read the same entries. In the second, each wave adds up the partial sums of one dot product.
#include "sparse/linalg/_basis/kernels/tiles.cuh"

// Tiles run down each strip of columns, as far as the diagonal.
DEVICE Corner corner_of(u32 tile, i64 first, i64 count) {
  for (i64 column = first;; column += COLUMNS) {
    const u32 in_strip = (smaller(column + COLUMNS, count) + ROWS - 1) / ROWS;
    if (tile < in_strip) return {tile * ROWS, column};
    tile -= in_strip;
  }
}

// `records` is as in subtract.cu, or null in the first launch.
KERNEL(const T* __restrict__ vectors, i64 pitch, i64 first, i64 count, i64 n, i64 tiles, i64 parts,
       Wide* partials, Wide* records, i64 capacity) {
  const u32 wave = blockIdx.x * (THREADS / WAVE) + threadIdx.x / WAVE, lane = threadIdx.x % WAVE;
  if (records) {
    if (wave >= tiles * ROWS * COLUMNS) return;
    Wide sum = 0;
    for (i64 part = lane; part < parts; part += WAVE) sum = sum + partials[wave * parts + part];
    sum = sum_lanes(sum, WAVE);
    const Corner corner = corner_of(wave / (ROWS * COLUMNS), first, count);
    const i64 i = corner.row + wave / COLUMNS % ROWS, j = corner.column + wave % COLUMNS;
    if (lane == 0 && i <= j && j < count) {
      records[(2 * i + 1) * capacity + j] = conjugate(sum);
      records[(2 * j + 1) * capacity + i] = sum;
    }
    return;
  }

  const u32 tile = wave % u32(tiles), part = wave / u32(tiles);
  if (part >= parts) return;
  const Corner corner = corner_of(tile, first, count);
  Wide sum[ROWS][COLUMNS] = {};
  add_dots({vectors, pitch, count}, {vectors, pitch, count}, corner, n, part, parts, sum);
  UNROLL for (int i = 0; i < ROWS; i++)
    UNROLL for (int j = 0; j < COLUMNS; j++) {
      const Wide partial = sum_lanes(sum[i][j], WAVE);
      if (lane == 0) partials[((i64(tile) * ROWS + i) * COLUMNS + j) * parts + part] = partial;
    }
}
