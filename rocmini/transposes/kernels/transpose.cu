#include "transposes/kernels/tile.cuh"

using Item = Word<ITEM_BYTES>;

struct Staging {
  Item tile[SLOTS];
};

KERNEL_WITH_RESIDENT(3)(const Item* __restrict__ source, Item* __restrict__ out,
                        Layout<4> tiles, Box box) {
  auto& lds = lds_as<Staging>();
  move_tile(source, out, lds.tile, tiles.locate(blockIdx.x), box, [] {},
            [](Item item, Index<STORE>) { return item; });
}
