// Y = alpha * A X + beta * Y for ELL, plain or SLICED. Each lane loads the entries of one row. For
// a block X, groups of ACROSS lanes then share their rows, and each takes some of X's columns.
// Padding never reads X.
#include "sparse/kernels/block_sum.cuh"
#include "sparse/kernels/entries.cuh"
#include "sparse/kernels/slices.cuh"

struct Matrix {
  const Column* columns;
  const u16* high;
  const Slice* slices;
  const u8* lengths;
  const u16* moved;  // if not null, the row in each seat, counted from the start of its window
  i64 rows, width, window_mask;
};

// Lane r's value, for each lane of a group.
template <class T> DEVICE T of_member(T value, int r) {
  return ACROSS == 1 ? value : shuffle_from(value, threadIdx.x % WAVE / ACROSS * ACROSS + r);
}

// Walks along the slots of one lane's row.
struct Row {
  const Matrix& matrix;
  i64 seat;
  Slice slice;
  u32 length, next;

  DEVICE void load(const Value* __restrict__ values, i64 slot, Index (&column)[IN_FLIGHT],
                   Value (&value)[IN_FLIGHT]) {
    if constexpr (SLICED) {
      u32 at[IN_FLIGHT];
      const auto exists = [&](int i) { return u32(slot) + i < length; };
      UNROLL for (int i = 0; i < IN_FLIGHT; i++) {
        at[i] = count_off(exists(i), next);
        column[i] = exists(i) ? load_once(matrix.columns + at[i]) : 0;
        value[i] = exists(i) ? load_once(values + at[i]) : Value(0);
      }
      if (slice.base >= 0) {
        UNROLL for (Index& c : column) c = near_base(slice.base, c);
      } else {
        const u32 shift = ~slice.base - slice.first_entry;
        UNROLL for (int i = 0; i < IN_FLIGHT; i++)
          column[i] = from_halves(exists(i) ? load_once(matrix.high + (at[i] + shift)) : 0, column[i]);
      }
      UNROLL for (int i = 0; i < IN_FLIGHT; i++) column[i] = exists(i) ? column[i] : -1;
    } else {
      UNROLL for (int i = 0; i < IN_FLIGHT; i++) {
        const bool exists = slot + i < matrix.width && seat < matrix.rows;
        const i64 at = (slot + i) * matrix.rows + seat;
        column[i] = exists ? load_once(matrix.columns + at) : -1;
        value[i] = exists ? load_once(values + at) : Value(0);
      }
    }
  }
};

KERNEL(const Value* __restrict__ values, const Sum* __restrict__ x, Sum* __restrict__ y,
       const Sum* __restrict__ long_sums, Wide* __restrict__ dot_shares, Dense dense,
       const Sum* alpha_pointer, Sum alpha_value, const Sum* beta_pointer, Sum beta_value,
       Matrix matrix, i64 tiles) {
  if (PLAIN) dense = {1, 1, 1, 1}, tiles = 1;
  const Sum alpha = PLAIN ? Sum(1) : scalar(alpha_pointer, alpha_value);
  const Sum beta = PLAIN ? Sum(0) : scalar(beta_pointer, beta_value);
  const i64 first = (i64(blockIdx.x % u32(tiles)) * ACROSS + threadIdx.x % ACROSS) * PACK;
  const bool has_columns = first < dense.width;
  Wide dot = 0;

  NO_UNROLL for (int round = 0; round < ROUNDS; round++) {
    const i64 seat = (i64(blockIdx.x / u32(tiles)) * ROUNDS + round) * THREADS + threadIdx.x;
    if (seat / WAVE * WAVE >= matrix.rows) break;
    Row own = {matrix, seat};
    i64 row = seat;
    Sum sums[ACROSS][PACK];
    UNROLL for (int i = 0; i < ACROSS * PACK; i++) sums[i / PACK][i % PACK] = 0;

    if constexpr (SLICED) {
      own.slice = matrix.slices[seat / WAVE], own.length = matrix.lengths[seat];
      own.next = own.slice.first_entry;
      if (matrix.moved) row = (seat & ~matrix.window_mask) + matrix.moved[seat];
      if (long_sums) {
        u32 next = own.slice.first_long_row;
        const bool is_long = own.length == LONG_ROW;
        const i32 number = count_off(is_long, next);
        own.length = is_long ? 0 : own.length;
        UNROLL for (int r = 0; r < ACROSS; r++)
          if (const i32 n = of_member(is_long ? number : -1, r); n >= 0 && has_columns)
            UNROLL for (int c = 0; c < PACK; c++) sums[r][c] = long_sums[n * dense.width + first + c];
      }
    }

    NO_UNROLL for (i64 slot = 0; slot < (SLICED ? own.slice.width : matrix.width); slot += IN_FLIGHT) {
      Index column[IN_FLIGHT];
      Value value[IN_FLIGHT];
      own.load(values, slot, column, value);
      // Term t is slot t / ACROSS of member t % ACROSS. TERMS of their loads are in flight.
      UNROLL for (int start = 0; start < IN_FLIGHT * ACROSS; start += TERMS) {
        Word<sizeof(Items)> factors[TERMS];
        bool counts[TERMS];
        UNROLL for (int i = 0, t = start; i < TERMS; i++, t++) {
          const Index j = of_member(column[t / ACROSS], t % ACROSS);
          counts[i] = j >= 0 && has_columns;
          const auto* from = x + j * dense.x_stride + first;
          factors[i] = counts[i] ? same_bits<Word<sizeof(Items)>>(load_items(from)) : Word<sizeof(Items)>{};
        }
        UNROLL for (int i = 0, t = start; i < TERMS; i++, t++) {
          const Coefficient a = coefficient(of_member(value[t / ACROSS], t % ACROSS));
          Sum(&sum)[PACK] = sums[t % ACROSS];
          if (SLICED || counts[i])  // the padding of plain ELL may hold any value
            UNROLL for (int c = 0; c < PACK; c++) sum[c] = sum[c] + a * same_bits<Items>(factors[i]).item[c];
        }
      }
    }

    UNROLL for (int r = 0; r < ACROSS; r++) {
      const i64 at = of_member(row, r);
      if (at >= matrix.rows || !has_columns) continue;
      update_items(y + at * dense.y_stride + first * dense.y_column_stride, alpha, sums[r], beta);
      if constexpr (DOTS) dot = dot + conjugate(Wide(x[at])) * Wide(sums[r][0]);
    }
  }
  if constexpr (DOTS) {
    dot = sum_over_block(dot, lds_as<Wide[THREADS / WAVE]>());
    if (threadIdx.x == 0) dot_shares[blockIdx.x] = dot;
  }
}
