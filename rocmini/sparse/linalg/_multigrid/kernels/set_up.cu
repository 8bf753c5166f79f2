// The row-wise steps of the set-up. A group of 2^lane_bits lanes shares a row, and computes in double
// precision. Each step has a NumPy version, whose docstring says what it is for. They are one kernel,
// since a compilation costs far more than the branch.
#include "runtime/kernels/arithmetic.cuh"
#include "primitives/kernels/bisection.cuh"
#include "sparse/linalg/_problem/kernels/scalars.cuh"

template <class T> DEVICE double size_of(T x) { return op::absolute(x); }
DEVICE int sign_of(Wide x) { return (real_part(x) > 0) - (real_part(x) < 0); }

// 1 / x is this divided by size_of(x), and neither overflows.
DEVICE double inverse_phase(double x) { return sign_of(x); }
DEVICE Complex<double> inverse_phase(Complex<double> z) {
  const double size = size_of(z);
  return {size > 0 ? z.re / size : 0, size > 0 ? -z.im / size : 0};
}

struct Row {
  const Value* data;
  const Index *indices, *indptr;
  const Value* scales;
  i64 number, first, end;
  int lane, lanes;
  bool exists;

  // Calls visit(position, column, value).
  template <class Visit> DEVICE void for_entries(Visit visit) const {
    for (i64 at = first + lane; at < end; at += lanes) visit(at, i64(indices[at]), Wide(data[at]));
  }
  template <class T> DEVICE T broadcast(T value) const {
    return shuffle_from(value, threadIdx.x % WAVE - lane);
  }
  template <class T, class Term> DEVICE T total(Term term) const {
    T sum = 0;
    for_entries([&](i64 at, i64 column, Wide a) { sum = sum + term(at, column, a); });
    return broadcast(sum_lanes(sum, lanes));
  }
  template <class Term> DEVICE double largest(Term term) const {
    double peak = 0;
    for_entries([&](i64 at, i64 column, Wide a) { peak = larger(peak, term(at, column, a)); });
    for (int step = lanes / 2; step > 0; step /= 2) peak = larger(peak, shuffle_down(peak, step));
    return broadcast(peak);
  }
  template <class T> DEVICE void store(void* out, T result) const {
    if (lane == 0 && exists) static_cast<T*>(out)[number] = result;
  }
  DEVICE double scale(i64 i) const { return size_of(Wide(scales[i])); }
};

// It is NaN if any entry of the row is not finite.
DEVICE Wide diagonal_of(const Row& row) {
  return row.total<Wide>([&](i64, i64 column, Wide a) { return a * double(column == row.number); });
}

DEVICE Wide scale_of(const Row& row, double noise) {
  const Wide diagonal = diagonal_of(row);
  const double size = size_of(diagonal);
  return inverse_phase(diagonal) * (size > noise ? 1 / square_root(size) : 0.0);
}

template <class Entry> DEVICE Wide l1_weight(const Row& row, Entry entry) {
  const double sum = row.total<double>([&](i64 at, i64 column, Wide a) {
    return size_of(entry(at, column, a)) * row.scale(column);
  });
  return Wide(row.scales[row.number]) * inverse_or_zero(sum);
}

DEVICE void find_strong(const Row& row, const Value* mode, double threshold, bool* is_strong) {
  const Wide scale = Wide(row.scales[row.number]);
  const int sign = mode ? -sign_of(scale) * sign_of(Wide(mode[row.number])) : 0;
  const auto coupling = [&](i64, i64 column, Wide a) {
    const double own = row.scale(column);
    if (column == row.number || own == 0 || scale == Wide(0)) return 0.0;
    if (!mode) return size_of(a) * own;
    const Wide weighted = a * Wide(mode[column]);
    return sizeof(Wide) > sizeof(double) ? size_of(weighted) : real_part(weighted) * sign;
  };
  const double cutoff = threshold * row.largest(coupling);
  row.for_entries([&](i64 at, i64 column, Wide a) {
    const double size = coupling(at, column, a);
    is_strong[at] = column == row.number || (size > 0 && size >= cutoff);
  });
}

DEVICE void jacobi_step(const Row& row, const Value* mode, const bool* is_strong, double damping,
                        Value* step) {
  const Wide weak = row.total<Wide>([&](i64 at, i64 column, Wide a) {
    return a * Wide(mode[column]) * double(!is_strong[at]);
  });
  const Wide own = Wide(mode[row.number]);
  const Wide shift = weak * inverse_phase(own) * inverse_or_zero(size_of(own));
  const auto filtered = [&](i64 at, i64 column, Wide a) {
    return a * double(is_strong[at]) + shift * double(column == row.number);
  };
  const Wide weight = l1_weight(row, filtered) * damping;
  row.for_entries([&](i64 at, i64 column, Wide a) {
    step[at] = Value(Wide(double(column == row.number)) - weight * filtered(at, column, a));
  });
}

DEVICE double asymmetry(const Row& row) {
  return row.scale(row.number) * row.largest([&](i64, i64 column, Wide a) {
    const i64 stop = row.indptr[column + 1];
    const i64 low = first_not<i64>(row.indptr[column], stop, [&](i64 at) { return row.indices[at] < row.number; });
    if (low < stop && row.indices[low] == row.number) a = a - conjugate(Wide(row.data[low]));
    return size_of(a) * row.scale(column);
  });
}

KERNEL(i64 job, const Value* __restrict__ data, const Index* __restrict__ indices,
       const Index* __restrict__ indptr, i64 rows, i64 lane_bits, double factor,
       const Value* __restrict__ scales, const Value* __restrict__ mode,
       const bool* __restrict__ is_strong, const Real* __restrict__ sizes, void* __restrict__ out) {
  const int lanes = 1 << lane_bits, lane = threadIdx.x & (lanes - 1);
  const i64 wanted = grid_thread(THREADS) >> lane_bits, number = smaller(wanted, rows - 1);
  const i64 first = indptr[smaller(wanted, rows)], end = indptr[number + 1];
  const Row row = {data, indices, indptr, scales, number, first, end, lane, lanes, wanted < rows};
  switch (job) {
    case SCALES:
      return row.store(out, Value(scale_of(row, sizes ? factor * sizes[number] : 0)));
    case WEIGHTS:
      return row.store(out, Value(l1_weight(row, [](i64, i64, Wide a) { return a; })));
    case STRENGTH:
      return find_strong(row, mode, factor, static_cast<bool*>(out));
    case JACOBI_STEP:
      return jacobi_step(row, mode, is_strong, factor, static_cast<Value*>(out));
    case COARSE_SIZES:
      return row.store(out, Real(row.total<double>([&](i64, i64 column, Wide a) {
        return size_of(a) * size_of(a) * sizes[column];
      })));
    case ASYMMETRY:
      return row.store(out, asymmetry(row) > factor);
    case DIAGONAL_SIZES:
      return row.store(out, Real(size_of(diagonal_of(row))));
    case IS_SUSPECT: {
      const Wide diagonal = diagonal_of(row);
      return row.store(out, !is_finite(diagonal) || diagonal == Wide(0));
    }
  }
}
