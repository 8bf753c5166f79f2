// With the tile's corner at (R, C), the exponent (R + r)(C + c) is (R + r)C + Rc + rc. The first
// two terms are looked up once for each row and each column; the third is the same in every tile.
#include "transposes/kernels/tile.cuh"
#include "twiddle/kernels/large_table.cuh"

using Item = Complex<Real>;

constexpr int ROWS = ROW_AXIS < 0 ? 1 : EXTENT(ROW_AXIS);
constexpr int COLUMNS = COLUMN_AXIS < 0 ? 1 : EXTENT(COLUMN_AXIS);

KERNEL(const Item* __restrict__ source, Item* __restrict__ out, i64 inverse, Layout tiles,
       Box box, Divisor n, const Item* __restrict__ large, const Item* __restrict__ within_tile) {
  auto& lds = lds_as<Staging>();
  const Offsets origin = offsets_of(blockIdx.x, tiles);
  const Real sign = inverse ? -1 : 1;
  const auto look_up_factors = [&] {
    for (int i = threadIdx.x; i < ROWS + COLUMNS; i += THREADS) {
      const u64 exponent = i < ROWS ? (origin[ROW] + i) * origin[COLUMN] : origin[ROW] * (i - ROWS);
      lds.factor[i] = large_twiddle<DIGITS>(large, modulo(exponent, n));
    }
  };
  const auto twiddled = [&](Item item, Index<STORE> index) {
    const u32 r = index.coordinate(ROW_AXIS), c = index.coordinate(COLUMN_AXIS);
    const Item w = lds.factor[r] * lds.factor[ROWS + c] * within_tile[c * ROWS + r];
    return item * Item(w.re, sign * w.im);
  };
  move_tile(source, out, lds.tile, origin, box, look_up_factors, twiddled);
}
