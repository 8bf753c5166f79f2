// How the product kernels read a matrix's entries.
#include "sparse/kernels/result.cuh"

DEVICE Coefficient coefficient(Value value) {
  return CONJUGATED ? conjugate(Coefficient(value)) : Coefficient(value);
}

// A NARROW column is stored as its low 16 bits. Each range of entries has a base: its least column
// if the others lie within 2^16 of that, or else ~(where the high bits of the range are).
DEVICE Index near_base(i32 base, Column low) { return base + u16(low - base); }
DEVICE Index from_halves(u16 high, Column low) { return u32(high) << 16 | low; }

// PACK neighbouring columns of x or y.
using Items = Pack<Sum, PACK>;

DEVICE Items load_items(const Sum* from) {
  return same_bits<Items>(*reinterpret_cast<const Word<sizeof(Items)>*>(from));
}

DEVICE void update_items(Sum* y, Sum alpha, const Sum (&sums)[PACK], Sum beta) {
  Items items;
  if (!(beta == Sum(0))) items = load_items(y);
  UNROLL for (int i = 0; i < PACK; i++) update(items.item[i], alpha, sums[i], beta);
  *reinterpret_cast<Items*>(y) = items;
}
