// Merges the canonical rows of A and B, into their sums or, with PAIRS, into pairs of values.
//
// Think of all entries of both in one list, by row, then column, with A's first in a tie. Each
// thread finds its ITEMS slots of that list by binary search (merge path), so row lengths do not
// matter. A slot gives no result if it is B's half of a tie, or if its sum is zero.
//
// The first launch has no `results`, and counts them. It also sets the item after the tiles'
// counts if a sum is zero. The second has extra blocks for `indptr`, unless the pattern is known.
#include "primitives/kernels/bisection.cuh"
#include "primitives/kernels/scan.cuh"

constexpr int TILE = THREADS * ITEMS;

struct Side {
  const Value* data;
  const Index *indices, *indptr;
  Index first, at, end;  // in the current row

  DEVICE void enter(Index row) { at = first = indptr[row], end = indptr[row + 1]; }
};

// The row that holds a slot, which is from `low` to `high`.
DEVICE Index row_containing(const Side& a, const Side& b, Index slot, Index low, Index high) {
  while (low < high) {
    const Index middle = high - (high - low) / 2;
    if (a.indptr[middle] + b.indptr[middle] <= slot) low = middle;
    else high = middle - 1;
  }
  return low;
}

// Moves both sides past the first `skipped` slots of their row.
DEVICE void skip(Side& a, Side& b, Index skipped) {
  const Index lowest = larger<Index>(skipped - (b.end - b.at), 0);
  const Index of_a = first_not(lowest, smaller<Index>(skipped, a.end - a.at), [&](Index i) {
    return a.indices[a.at + i] <= b.indices[b.at + skipped - 1 - i];
  });
  a.at += of_a, b.at += skipped - of_a;
}

// `marks` has a word for each thread: the tile's results before it, above a bit for each slot.
KERNEL(const Value* __restrict__ a_data, const Index* __restrict__ a_indices,
       const Index* __restrict__ a_indptr, const Value* __restrict__ b_data,
       const Index* __restrict__ b_indices, const Index* __restrict__ b_indptr, i64 rows, i64 slots,
       i64 subtract, u32* __restrict__ marks, i32* __restrict__ counts,
       const Index* __restrict__ before, Result* __restrict__ results, Index* __restrict__ indices,
       Index* __restrict__ indptr) {
  const i64 tiles = (slots + TILE - 1) / TILE, thread = grid_thread(THREADS);
  if (blockIdx.x >= tiles) {
    const i64 stride = grid_threads(THREADS) - tiles * THREADS;
    for (i64 row = thread - tiles * THREADS; row <= rows; row += stride) {
      const Index slot = a_indptr[row] + b_indptr[row];
      const u32 mark = slot < slots ? marks[slot / ITEMS] : 0, earlier = (1u << slot % ITEMS) - 1;
      indptr[row] = before[slot < slots ? slot / TILE : tiles] + (mark >> ITEMS) +
                    count_ones(mark & earlier);
    }
    return;
  }

  auto& lds = lds_as<Shared>();
  u32 kept = 0;
  bool has_zero = false;
  if (thread * ITEMS < slots) {
    Side a{a_data, a_indices, a_indptr}, b{b_data, b_indices, b_indptr};
    const Index first = thread * ITEMS;
    Index row = row_containing(a, b, first, 0, rows - 1);
    a.enter(row), b.enter(row);
    skip(a, b, first - a.at - b.at);
    int rank = results ? marks[thread] >> ITEMS : 0;
    const int own = smaller<i64>(ITEMS, slots - first);
    NO_UNROLL for (int i = 0; i < own; i++) {
      if (a.at == a.end && b.at == b.end) {
        row++;
        if (a_indptr[row + 1] + b_indptr[row + 1] == first + i)
          row = row_containing(a, b, first + i, row, rows - 1);
        a.enter(row), b.enter(row);
      }
      const Index a_column = a.at < a.end ? a_indices[a.at] : -1;
      const Index b_column = b.at < b.end ? b_indices[b.at] : -1;
      const bool from_a = Word<sizeof(Index)>(a_column) <= Word<sizeof(Index)>(b_column);
      const Index column = from_a ? a_column : b_column;
      Value left = 0, right = 0;
      bool keep = from_a || a.at == a.first || a_indices[a.at - 1] != column;
      if (from_a) left = a_data[a.at];
      if (keep && column == b_column) right = b_data[b.at];
      a.at += from_a, b.at += !from_a;

      if (!PAIRS) {
        if (subtract) left = left - right;
        else left = left + right;
        has_zero |= keep && left == Value(0);
        keep = keep && !(left == Value(0));
      }
      kept |= u32(keep) << i;
      if (!keep || !results) continue;
      lds.result[rank].value[0] = left;
      if (PAIRS) lds.result[rank].value[PAIRS] = right;
      lds.column[rank++] = column;
    }
  }

  if (!results) {
    const int rank = total_before(count_ones(kept), lds.by_wave);
    marks[thread] = rank << ITEMS | kept;
    if (threadIdx.x == THREADS - 1) counts[blockIdx.x] = rank + count_ones(kept);
    if (has_zero) counts[tiles] = 1;
    return;
  }
  __syncthreads();
  const Index start = before[blockIdx.x];
  for (int at = threadIdx.x; at < counts[blockIdx.x]; at += THREADS) {
    results[start + at] = lds.result[at];
    if (indices) indices[start + at] = lds.column[at];
  }
}
