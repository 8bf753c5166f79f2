// How the product kernels read a matrix's entries.
#include "sparse/_spmv/kernels/result.cuh"

DEVICE Coefficient coefficient(Value value) {
  return CONJUGATED ? conjugate(Coefficient(value)) : Coefficient(value);
}

// A NARROW column is stored as its low 16 bits. Each range of entries has a base: its least column
// if the others lie within 2^16 of that, or else ~(where the high bits of the range are).
DEVICE i32 near_base(i32 base, u16 low) { return base + u16(low - base); }
DEVICE i32 from_halves(u16 high, u16 low) { return u32(high) << 16 | low; }

// PACK neighbouring columns of x or y.
using Items = Pack<Sum, PACK>;
using ItemsWord = Word<sizeof(Items)>;  // AMD would keep an array of structs in scratch

DEVICE ItemsWord load_word(const Sum* from) { return *reinterpret_cast<const ItemsWord*>(from); }

DEVICE void add_product(Sum (&sums)[PACK], Coefficient a, ItemsWord factors, bool counts) {
  UNROLL for (int i = 0; i < PACK; i++)
    if (counts) sums[i] = sums[i] + a * same_bits<Items>(factors).item[i];
}

DEVICE void update_items(Sum* y, i64 step, Sum alpha, const Sum (&sums)[PACK], Sum beta) {
  if constexpr (SPLITS) {
    UNROLL for (int i = 0; i < PACK; i++) update(y[i * step], alpha, sums[i], beta);
    return;
  }
  Items items;
  if (!(beta == Sum(0))) items = same_bits<Items>(load_word(y));
  UNROLL for (int i = 0; i < PACK; i++) update(items.item[i], alpha, sums[i], beta);
  *reinterpret_cast<Items*>(y) = items;
}
