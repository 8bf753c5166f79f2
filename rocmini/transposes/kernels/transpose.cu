#include "transposes/kernels/tile.cuh"

using Item = Word<ITEM_BYTES>;

KERNEL_WITH_RESIDENT(3)(const Item* __restrict__ source, Item* __restrict__ out, Layout tiles,
                        Box box) {
  auto& lds = lds_as<Staging>();
  move_tile(source, out, lds.tile, offsets_of(blockIdx.x, tiles), box, [] {},
            [](Item item, Index<STORE>) { return item; });
}
