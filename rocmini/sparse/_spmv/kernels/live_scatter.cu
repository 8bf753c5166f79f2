// Y += alpha * A X by atomic additions, for live indices that come in no order of Y's rows: COO, and
// the transposes of CSR and ELL. A bad index or row pointer puts NaN in Y.
//
// Entry k adds row source(k) of X into row targets[k] of Y. Neighbours with one target are added up
// first. For a block, groups of ACROSS lanes share their entries, and each takes some of X's columns.
#include "sparse/_primitives/kernels/scan.cuh"
#include "sparse/_spmv/kernels/entries.cuh"
#include "sparse/_spmv/kernels/live_rows.cuh"

template <class R> DEVICE void add_atomically(R* to, R more) { atomicAdd(to, more); }
template <class R> DEVICE void add_atomically(Complex<R>* to, Complex<R> more) {
  atomicAdd(&to->re, more.re), atomicAdd(&to->im, more.im);
}

// Blocks share the row pointers evenly, wherever the entries are.
DEVICE void check_rows(const Index* __restrict__ indptr, Sizes sizes, Sum* y) {
  const i64 first = blockIdx.x * sizes.group_rows;
  const i64 end = smaller(first + sizes.group_rows, sizes.rows);
  bool is_sound = true;
  _Pragma("unroll 2")
  for (i64 row = first + threadIdx.x; row < end; row += THREADS)
    is_sound &= is_row(row, indptr[row], indptr[row + 1], sizes.entries);
  if (!is_sound) add_atomically(y, not_a_number<Sum>());
}

// The row of each entry, from `low` to `high`.
DEVICE void find_rows(Index (&row)[ROUNDS], const Index* __restrict__ indptr, Index low, Index high,
                      i64 own) {
  UNROLL for (Index& found : row) found = low;
  for (Index untried = high - low; untried > 0; untried /= 2) {
    const Index step = (untried + 1) / 2;
    UNROLL for (int i = 0; i < ROUNDS; i++)
      row[i] += indptr[row[i] + step] <= Index(own + i * THREADS) ? step : 0;
  }
}

KERNEL(const Value* __restrict__ data, const Sum* __restrict__ x, Sum* __restrict__ y, Dense dense,
       const Sum* alpha_pointer, Sum alpha_value, const Index* __restrict__ targets,
       const Index* __restrict__ sources, const Index* __restrict__ firsts, Sizes sizes) {
  if (PLAIN) dense = {1, 1, 1, 1};
  const i64 start = i64(blockIdx.x) * THREADS * ROUNDS, own = start + threadIdx.x;
  if (start >= sizes.entries) return check_rows(sources, sizes, y);
  Index target[ROUNDS], source[ROUNDS];
  Value value[ROUNDS];
  UNROLL for (int i = 0; i < ROUNDS; i++) {
    const i64 at = smaller(own + i * THREADS, sizes.entries - 1);
    target[i] = load_once(targets + at), value[i] = load_once(data + at);
    if (FORMAT == COO) source[i] = load_once(sources + at);
    if (FORMAT == ELL) source[i] = at % sizes.inputs;
  }
  i64 stored = sizes.entries;
  if (FORMAT == CSR) {
    const Index low = larger<Index>(firsts[blockIdx.x], 1) - 1, high = firsts[blockIdx.x + 1] - 1;
    stored = smaller<i64>(stored, sources[sizes.rows]);
    if (PREFETCH && i64(low) + threadIdx.x * 4 <= high)
      prefetch(sources + low + threadIdx.x * 4), prefetch(x + (low + threadIdx.x * 4) * dense.x_stride);
    check_rows(sources, sizes, y);
    find_rows(source, sources, low, high, own);
  }

  Coefficient a[ROUNDS];
  UNROLL for (int i = 0; i < ROUNDS; i++) {
    const bool exists = own + i * THREADS < stored && (FORMAT != ELL || target[i] != -1);
    a[i] = if_in_range(coefficient(value[i]), target[i], sizes.outputs);
    if (FORMAT == COO) a[i] = if_in_range(a[i], source[i], sizes.inputs);
    if (!exists) target[i] = -1;
  }
  const Sum alpha = PLAIN ? Sum(1) : scalar(alpha_pointer, alpha_value);
  const int lane = threadIdx.x % WAVE;
  if constexpr (ACROSS == 1) {
    Sum term[ROUNDS];
    UNROLL for (int i = 0; i < ROUNDS; i++) term[i] = a[i] * x[source[i] * dense.x_stride];
    UNROLL for (int i = 0; i < ROUNDS; i++) {
      const bool follows = shuffle_up(target[i], 1) == target[i];
      const u64 joined = wave_ballot(follows && lane > 0);
      if (joined) term[i] = total_in_run(term[i], ~joined);
      if (target[i] >= 0 && !(joined >> lane & 2))
        add_atomically(y + target[i] * dense.y_stride, scaled(alpha, term[i]));
    }
  } else {
    const int leader = lane / ACROSS * ACROSS;
    for (i64 tile = 0; tile < dense.width; tile += ACROSS) {
      const i64 wanted = tile + lane % ACROSS, column = smaller(wanted, dense.width - 1);
      UNROLL for (int i = 0; i < ROUNDS; i++) {
        Sum sum = 0;
        _Pragma("unroll 4") for (int member = leader; member < leader + ACROSS; member++) {
          const Index row = shuffle_from(target[i], member);
          const Index next = shuffle_from(target[i], (member + 1) % WAVE);
          const Sum factor = x[shuffle_from(source[i], member) * dense.x_stride + column];
          sum = sum + shuffle_from(a[i], member) * factor;
          if (next == row && member + 1 < leader + ACROSS) continue;
          if (row >= 0 && wanted == column)
            add_atomically(y + row * dense.y_stride + column * dense.y_column_stride,
                           scaled(alpha, sum));
          sum = 0;
        }
      }
    }
  }
}
