// The steps of smoothed aggregation for a system, which has several unknowns at a node.
#include "sparse/linalg/_multigrid/kernels/row.cuh"

DEVICE bool ignores_translations(const Row& row, u32 count, u32 stride, double tolerance) {
  const u32 own = u32(row.number) / stride % count;
  const auto component = [&](i64 column) { return u32(column) / stride % count; };
  const double coupling = row.total<double>(
      [&](i64, i64 column, Wide a) { return size_of(a) * (component(column) != own); });
  double force = 0;
  for (u32 moved = 0; moved < count; moved++)
    force += size_of(row.total<Wide>([&](i64, i64 column, Wide a) {
      return a * double(component(column) == moved && moved != own);
    }));
  return force < tolerance * coupling;
}

// The size of an entry, once the diagonal is scaled to ones.
DEVICE double scaled(const Row& row, i64 column, Wide a) {
  return size_of(a) * row.scale(row.number) * row.scale(column);
}

DEVICE void find_strong(const Row& row, double limit, bool is_coarse) {
  const auto coupling = [&](i64, i64 column, Wide a) {
    return column == row.number ? 0.0 : scaled(row, column, a);
  };
  const double strongest = row.largest(coupling);
  const double cutoff = strongest * (is_coarse ? limit : smaller(strongest, limit));
  row.for_entries([&](i64 at, i64 column, Wide a) {
    const double size = coupling(at, column, a);
    static_cast<bool*>(row.out)[at] = column == row.number || (size > 0 && size >= cutoff);
  });
}

DEVICE void run(i64 job, const Row& row, const Given& given) {
  const double factor = given.factor;
  switch (job) {
    case IGNORES_TRANSLATIONS:
      return row.store(ignores_translations(row, given.count, given.stride, factor));
    case COUPLED_SCALES: {
      const double sum =
          row.total<double>([&](i64, i64 column, Wide a) { return scaled(row, column, a); });
      return row.store(sum > 1 + factor ? row.scales[row.number] : Value(0));
    }
    case SCALED_SQUARES:
      return row.store_entries([&](i64, i64 column, Wide a) {
        return scaled(row, column, a) * scaled(row, column, a);
      });
    case NODE_STRENGTH:
      return find_strong(row, factor, given.count);
    case JACOBI_WEIGHTS:
      return row.store(Value(row.inverse_diagonal(row.number) * factor));
    case JACOBI_STEP: {
      const Wide weight = Wide(given.mode[row.number]) * factor;
      return row.store_entries(
          [&](i64, i64 column, Wide a) { return Wide(double(column == row.number)) - weight * a; });
    }
  }
}
