// A lane's share of a tile of ROWS × COLUMNS dot products between two sets of long vectors.

struct Corner {
  i64 row, column;
};

struct Vectors {
  const T* start;
  i64 pitch, count;
  DEVICE T item(i64 vector, i64 at) const { return start[smaller(vector, count - 1) * pitch + at]; }
};

// The lane's wave is number `part` of the `parts` that share the tile.
DEVICE void add_dots(Vectors lefts, Vectors rights, Corner corner, i64 n, u32 part, i64 parts,
                     Wide (&sum)[ROWS][COLUMNS]) {
  for (i64 at = i64(part) * WAVE + threadIdx.x % WAVE; at < n; at += parts * WAVE) {
    T left[ROWS], right[COLUMNS];
    UNROLL for (int i = 0; i < ROWS; i++) left[i] = lefts.item(corner.row + i, at);
    UNROLL for (int j = 0; j < COLUMNS; j++) right[j] = rights.item(corner.column + j, at);
    UNROLL for (int i = 0; i < ROWS; i++)
      UNROLL for (int j = 0; j < COLUMNS; j++)
        sum[i][j] = sum[i][j] + conjugate(Wide(left[i])) * Wide(right[j]);
  }
}
