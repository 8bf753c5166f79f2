// The layout descriptor. layout.py packs these structs.

struct Divisor {
  u64 value, magic, shift;

  // Exact for n < 2^63.
  DEVICE u64 quotient(u64 n) const { return __umul64hi(2 * n, magic) >> int(shift); }
  DEVICE u64 remainder(u64 n) const { return n - quotient(n) * value; }
};

template <int STREAMS> struct Offsets {
  i64 of[STREAMS];
  DEVICE i64 operator[](int stream) const { return of[stream]; }
};

template <int STREAMS, int AXES = 16> struct Layout {
  i64 rank;
  struct {
    Divisor length;
    i64 stride[STREAMS];
  } axis[AXES];

  // Where item `index` lies in each stream. The first axis varies fastest.
  DEVICE Offsets<STREAMS> locate(u64 index) const {
    Offsets<STREAMS> offsets = {};
    int d = 0;
    NO_UNROLL for (; d + 1 < int(rank); d++) {
      const u64 rest = axis[d].length.quotient(index);
      const i64 digit = index - rest * axis[d].length.value;
      UNROLL for (int s = 0; s < STREAMS; s++) offsets.of[s] += digit * axis[d].stride[s];
      index = rest;
    }
    UNROLL for (int s = 0; s < STREAMS; s++) offsets.of[s] += i64(index) * axis[d].stride[s];
    return offsets;
  }
};
