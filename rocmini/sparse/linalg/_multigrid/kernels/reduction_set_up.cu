// The steps of approximate ideal restriction. `flags` marks the coarse points.
#include "sparse/linalg/_multigrid/kernels/row.cuh"

DEVICE Wide mode_at(const Given& given, i64 i) {
  return given.mode && !(given.mode[i] == Value(0)) ? Wide(given.mode[i]) : Wide(1);
}

// What a row is multiplied by, for its diagonal to be 1.
DEVICE Wide row_factor(const Row& row, const Given& given, i64 i) {
  return quotient(row.inverse_diagonal(i), mode_at(given, i));
}

DEVICE double strongest(const Row& row) {
  return row.largest([&](i64, i64 column, Wide a) { return size_of(a) * (column != row.number); });
}

DEVICE double urgency(const Row& row, const Given& given) {
  const double sum = row.total<double>([&](i64, i64 column, Wide a) {
    return size_of(a) * (column != row.number && !given.flags[column]);
  });
  const double excess = row.end - row.first > given.count ? 2 : smaller(sum, 2.0);
  const bool is_settled = given.flags[row.number] || !(excess > given.factor);
  return is_settled ? 0 : excess + 0.1 * given.sizes[row.number];
}

DEVICE bool is_picked(const Row& row, const Given& given) {
  const double cutoff = given.factor * strongest(row), own = given.sizes[row.number];
  const double rival = row.largest([&](i64, i64 column, Wide a) {
    return size_of(a) >= cutoff ? double(given.sizes[column]) : 0.0;
  });
  return given.flags[row.number] || (own > 0 && own >= rival);
}

DEVICE void interpolate(const Row& row, const Given& given) {
  const bool is_coarse = given.flags[row.number];
  const auto pull = [&](i64, i64 column, Wide a) {
    if (is_coarse) return double(column == row.number);
    return given.flags[column] ? larger(-real_part(a), 0.0) : 0.0;
  };
  const double cutoff = given.factor * row.largest(pull);
  const auto kept = [&](i64 at, i64 column, Wide a) {
    return pull(at, column, a) >= cutoff ? pull(at, column, a) : 0.0;
  };
  const Wide scale = mode_at(given, row.number) * inverse_or_zero(row.total<double>(kept));
  row.store_entries([&](i64 at, i64 column, Wide a) { return scale * kept(at, column, a); });
}

DEVICE void thin(const Row& row, double tolerance, bool lumps) {
  const double cutoff = tolerance * strongest(row);
  const Wide diagonal = row.total<Wide>([&](i64, i64 column, Wide a) {
    return a * double(column == row.number || (lumps && size_of(a) < cutoff));
  });
  row.store_entries([&](i64, i64 column, Wide a) {
    return column == row.number ? diagonal : a * double(size_of(a) >= cutoff);
  });
}

DEVICE void run(i64 job, const Row& row, const Given& given) {
  const i64 own = row.number;
  switch (job) {
    case NORMALIZED: {
      const Wide factor = row_factor(row, given, own);
      return row.store_entries(
          [&](i64, i64 column, Wide a) { return a * factor * mode_at(given, column); });
    }
    case URGENCY:
      return row.store(Real(urgency(row, given)));
    case PICK:
      return row.store(is_picked(row, given));
    case SWEEP:
      return row.store_entries([&](i64, i64 column, Wide a) {
        return column == own ? Wide(double(given.flags[own])) : a * -double(!given.flags[column]);
      });
    case TRIMMED:
      return row.store_entries(
          [&](i64, i64, Wide a) { return a * double(size_of(a) >= given.factor); });
    case RESTRICTION:
      return row.store_entries(
          [&](i64, i64 column, Wide a) { return a * row_factor(row, given, column); });
    case INTERPOLATION:
      return interpolate(row, given);
    case THINNED:
      return thin(row, given.factor, given.count);
    case INHERITED_SIZES:
      return row.store(Real(larger(1.0, given.factor * row.largest([&](i64, i64 column, Wide a) {
        return size_of(a) * given.sizes[column];
      }))));
    case FINE_WEIGHTS:
      return row.store(Value(row.inverse_diagonal(own) * double(!given.flags[own])));
    case DAMPED_WEIGHTS: {
      const double sum = row.total<double>([](i64, i64, Wide a) { return size_of(a); });
      return row.store(Value(row.inverse_diagonal(own) * (1 / larger(1.0, given.factor * sum))));
    }
  }
}
