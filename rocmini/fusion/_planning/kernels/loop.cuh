// Addresses for the loops. `Offset` has 32 bits if that is enough, which saves most of their work.
#include "runtime/kernels/layout.cuh"

struct Position {
  Offset of[STREAMS];
  DEVICE Offset operator[](int stream) const { return of[stream]; }
};

DEVICE bool is_within(Offset position, Offset first, Offset count) {
  return Word<sizeof(Offset)>(position - first) < Word<sizeof(Offset)>(count);
}

// As `offsets_of`, for a layout of at most RANK axes.
template <int RANK> DEVICE Position position_of(Offset index, const Layout& layout) {
  Position at = {};
  if constexpr (RANK > 4) {
    const Offsets wide = offsets_of(index, layout);
    UNROLL for (int s = 0; s < STREAMS; s++) at.of[s] = wide[s];
  } else {
    UNROLL for (int d = 0; d < RANK; d++) {
      const Offset rest = d + 1 < RANK ? quotient(index, layout.axis[d].length) : 0;
      const Offset digit = index - rest * Offset(layout.axis[d].length.value);
      UNROLL for (int s = 0; s < STREAMS; s++) at.of[s] += digit * Offset(layout.axis[d].stride[s]);
      index = rest;
    }
  }
  return at;
}
