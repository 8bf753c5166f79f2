// Sliced ELL. A slice is one wave of rows, stored slot by slot, with the padding left out.

constexpr u32 LONG_ROW = 255;  // the length of a row whose entries are in the remainder

struct alignas(16) Slice {
  i32 first_entry, base, first_long_row;
  // Every row is the first row moved down a diagonal, as in a stencil. Then only the first row's
  // columns are read, and they come first.
  i32 is_shifted;
};

// Numbers the lanes that say yes, on from `next`. Every lane of the wave must call it.
DEVICE u32 count_off(bool yes, u32& next) {
  const u64 votes = wave_ballot(yes), before = (1ull << threadIdx.x % WAVE) - 1;
  const u32 number = next + count_ones(votes & before);
  next += count_ones(votes);
  return number;
}
