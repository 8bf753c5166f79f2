// Substitution, in place, for each row of x. Rows and columns are numbered in the order of levels.
//
// Only the loads of x must wait for the level before. A row's extent is loaded two rounds early,
// and its first entries one round early.
#include "sparse/linalg/_triangular/kernels/levels.cuh"
#include "sparse/linalg/_triangular/kernels/over.cuh"

constexpr int IN_FLIGHT = 2;  // a lone block is bound by its count of loads, so none is wasted
using Item = Word<sizeof(T)>;

struct Row {
  Turn turn;
  Count start = 0, stop = 0;

  DEVICE Row(Turn turn, const Index* __restrict__ indptr) : turn(turn) {
    if (turn.exists) start = indptr[turn.place], stop = indptr[turn.place + 1];
  }
};

struct Entries {
  Index column[IN_FLIGHT] = {};
  Item value[IN_FLIGHT] = {};

  DEVICE Entries(const Row& row, Count start, const Index* __restrict__ columns, const T* __restrict__ values) {
    if (start < row.stop)
      UNROLL for (int i = 0; i < IN_FLIGHT; i++) {
        const Count at = smaller<Count>(start + i * row.turn.lanes, row.stop - 1);
        column[i] = columns[at], value[i] = same_bits<Item>(values[at]);
      }
  }
  DEVICE T added_to(T sum, const Row& row, Count start, const T* x) const {
    Item factor[IN_FLIGHT];
    UNROLL for (int i = 0; i < IN_FLIGHT; i++) factor[i] = same_bits<Item>(x[column[i]]);
    UNROLL for (int i = 0; i < IN_FLIGHT; i++)
      if (start + i * row.turn.lanes < row.stop)
        sum = sum + same_bits<T>(value[i]) * same_bits<T>(factor[i]);
    return sum;
  }
};

// A null `diagonal` stands for ones.
KERNEL(const Level* __restrict__ levels, i64 count, i64 parts, const Index* __restrict__ indptr,
       const Index* __restrict__ columns, const T* __restrict__ values,
       const T* __restrict__ diagonal, T* x, i64 n) {
  x += blockIdx.x / u32(parts) * n;
  Turns turns{levels, u32(count), blockIdx.x % u32(parts), u32(parts)};
  const auto first = [](const Row& row) { return row.start + row.turn.lane(); };
  Row row(turns.next(), indptr), next(turns.next(), indptr);
  Entries entries(row, first(row), columns, values);
  while (row.turn.in_block) {
    const Row later(turns.next(), indptr);
    const Entries coming(next, first(next), columns, values);
    if (const Turn turn = row.turn; turn.in_wave) {
      const bool stores = turn.exists && turn.lane() == 0;
      const T own = stores ? x[turn.place] : T(0), pivot = diagonal ? diagonal[turn.place] : T(1);
      T sum = 0;
      if (Count start = first(row); start < row.stop) {
        sum = entries.added_to(sum, row, start, x);
        while ((start += IN_FLIGHT * turn.lanes) < row.stop)
          sum = Entries(row, start, columns, values).added_to(sum, row, start, x);
      }
      sum = sum_lanes(sum, turn.lanes);
      if (stores) x[turn.place] = diagonal ? over(own - sum, pivot) : own - sum;
    }
    __syncthreads();
    row = next, next = later, entries = coming;
  }
}
