// The steps that every set-up takes, and those of smoothed aggregation for a scalar equation.
#include "primitives/kernels/bisection.cuh"
#include "sparse/linalg/_multigrid/kernels/row.cuh"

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

DEVICE void find_strong(const Row& row, const Value* mode, double threshold) {
  const Wide scale = Wide(row.scales[row.number]);
  const int sign = -sign_of(scale) * sign_of(Wide(mode[row.number]));
  const auto coupling = [&](i64, i64 column, Wide a) {
    if (column == row.number || row.scale(column) == 0 || scale == Wide(0)) return 0.0;
    const Wide weighted = a * Wide(mode[column]);
    return sizeof(Wide) > sizeof(double) ? size_of(weighted) : real_part(weighted) * sign;
  };
  const double cutoff = threshold * row.largest(coupling);
  row.for_entries([&](i64 at, i64 column, Wide a) {
    const double size = coupling(at, column, a);
    static_cast<bool*>(row.out)[at] = column == row.number || (size > 0 && size >= cutoff);
  });
}

DEVICE void filtered_step(const Row& row, const Value* mode, const bool* is_strong,
                          double damping) {
  const Wide weak = row.total<Wide>([&](i64 at, i64 column, Wide a) {
    return a * Wide(mode[column]) * double(!is_strong[at]);
  });
  const Wide own = Wide(mode[row.number]);
  const Wide shift = weak * inverse_phase(own) * inverse_or_zero(size_of(own));
  const auto filtered = [&](i64 at, i64 column, Wide a) {
    return a * double(is_strong[at]) + shift * double(column == row.number);
  };
  const Wide weight = l1_weight(row, filtered) * damping;
  row.store_entries([&](i64 at, i64 column, Wide a) {
    return Wide(double(column == row.number)) - weight * filtered(at, column, a);
  });
}

// The entry that the transpose has in this column.
DEVICE Wide mirrored(const Row& row, i64 column) {
  const i64 stop = row.indptr[column + 1];
  const i64 at = first_not<i64>(row.indptr[column], stop,
                                [&](i64 at) { return row.indices[at] < row.number; });
  return at < stop && row.indices[at] == row.number ? Wide(row.data[at]) : Wide(0);
}

DEVICE double asymmetry(const Row& row, bool allows_symmetric) {
  return row.scale(row.number) * row.largest([&](i64, i64 column, Wide a) {
    const Wide other = mirrored(row, column);
    const double skew = size_of(a - conjugate(other));
    return (allows_symmetric ? smaller(skew, size_of(a - other)) : skew) * row.scale(column);
  });
}

// A NaN or an infinity fails a comparison.
DEVICE bool is_dominant(const Row& row, double sign, double noise) {
  int skewed = 0;
  const double excess = row.total<double>([&](i64, i64 column, Wide a) {
    const bool is_own = column == row.number;
    skewed += !(size_of(a - conjugate(is_own ? a : mirrored(row, column))) <= noise * size_of(a));
    return is_own ? -sign * real_part(a) * (1 + noise) : size_of(a);
  });
  return sum_lanes(skewed, row.lanes) == 0 && excess <= 0;
}

DEVICE void run(i64 job, const Row& row, const Given& given) {
  const double factor = given.factor;
  switch (job) {
    case SCALES:
      return row.store(Value(scale_of(row, given.sizes ? factor * given.sizes[row.number] : 0)));
    case WEIGHTS:
      return row.store(Value(l1_weight(row, [](i64, i64, Wide a) { return a; })));
    case STRENGTH:
      return find_strong(row, given.mode, factor);
    case FILTERED_STEP:
      return filtered_step(row, given.mode, given.flags, factor);
    case COARSE_SIZES:
      return row.store(Real(row.total<double>([&](i64, i64 column, Wide a) {
        return size_of(a) * size_of(a) * given.sizes[column];
      })));
    case ASYMMETRY:
      return row.store(asymmetry(row, given.count) > factor);
    case DIAGONAL_SIZES:
      return row.store(Real(size_of(diagonal_of(row))));
    case LACKS_DOMINANCE:
      return row.store(!is_dominant(row, given.count, factor));
    case IS_SUSPECT: {
      const Wide diagonal = diagonal_of(row);
      return row.store(!is_finite(diagonal) || diagonal == Wide(0));
    }
  }
}
