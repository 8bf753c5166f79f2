// Addresses from the layout descriptor, whose structs layout.py declares.

constexpr int STREAMS = sizeof(LayoutAxis::stride) / sizeof(LayoutAxis::stride[0]);

// Exact for n < 2^63.
DEVICE u64 quotient(u64 n, const Divisor& by) {
  return __umul64hi(2 * n, by.magic) >> int(by.shift);
}
DEVICE u64 modulo(u64 n, const Divisor& by) { return n - quotient(n, by) * by.value; }

struct Offsets {
  i64 of[STREAMS];
  DEVICE i64 operator[](int stream) const { return of[stream]; }
};

// Where item `index` lies in each stream. The first axis varies fastest.
DEVICE Offsets offsets_of(u64 index, const Layout& layout) {
  Offsets offsets = {};
  int d = 0;
  NO_UNROLL for (; d + 1 < int(layout.rank); d++) {
    const u64 rest = quotient(index, layout.axis[d].length);
    const i64 digit = index - rest * layout.axis[d].length.value;
    UNROLL for (int s = 0; s < STREAMS; s++) offsets.of[s] += digit * layout.axis[d].stride[s];
    index = rest;
  }
  UNROLL for (int s = 0; s < STREAMS; s++) offsets.of[s] += i64(index) * layout.axis[d].stride[s];
  return offsets;
}
