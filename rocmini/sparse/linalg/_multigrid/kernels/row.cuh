// The row-wise steps of a set-up. A group of 2^lane_bits lanes shares a row, and computes in double
// precision. Each step has a NumPy version, whose docstring says what it is for. A method's steps
// are one kernel, since a compilation costs far more than the branch.
#include "runtime/kernels/arithmetic.cuh"
#include "sparse/linalg/_problem/kernels/scalars.cuh"

template <class T> DEVICE double size_of(T x) { return op::absolute(x); }
DEVICE int sign_of(Wide x) { return (real_part(x) > 0) - (real_part(x) < 0); }

// 1 / x is this divided by size_of(x), and neither overflows.
DEVICE double inverse_phase(double x) { return sign_of(x); }
DEVICE Complex<double> inverse_phase(Complex<double> z) {
  const double size = size_of(z);
  return {size > 0 ? z.re / size : 0, size > 0 ? -z.im / size : 0};
}

// Each job reads some of these. They have an item for each row, but `flags` may be for entries.
struct Given {
  double factor;
  i64 count, stride;
  const Value* __restrict__ mode;
  const bool* __restrict__ flags;
  const Real* __restrict__ sizes;
};

struct Row {
  const Value* __restrict__ data;
  const Index *__restrict__ indices, *__restrict__ indptr;
  const Value* __restrict__ scales;
  void* __restrict__ out;
  bool* __restrict__ is_kept;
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
  template <class T> DEVICE void store(T result) const {
    if (lane == 0 && exists) static_cast<T*>(out)[number] = result;
  }
  // Writes a new value for each entry, and if asked flags those that are not zero.
  template <class Entry> DEVICE void store_entries(Entry entry) const {
    for_entries([&](i64 at, i64 column, Wide a) {
      const Value value = static_cast<Value*>(out)[at] = Value(Wide(entry(at, column, a)));
      if (is_kept) is_kept[at] = !(value == Value(0));
    });
  }
  DEVICE double scale(i64 i) const { return size_of(Wide(scales[i])); }
  DEVICE Wide inverse_diagonal(i64 i) const { return Wide(scales[i]) * scale(i); }
};

DEVICE void run(i64 job, const Row& row, const Given& given);

KERNEL(i64 job, const Value* __restrict__ data, const Index* __restrict__ indices,
       const Index* __restrict__ indptr, i64 rows, i64 lane_bits, double factor, i64 count,
       i64 stride, const Value* __restrict__ scales, const Value* __restrict__ mode,
       const bool* __restrict__ flags, const Real* __restrict__ sizes, void* __restrict__ out,
       bool* __restrict__ is_kept) {
  const int lanes = 1 << lane_bits, lane = threadIdx.x & (lanes - 1);
  const i64 wanted = grid_thread(THREADS) >> lane_bits, number = smaller(wanted, rows - 1);
  const i64 first = indptr[smaller(wanted, rows)], end = indptr[number + 1];
  run(job,
      {data, indices, indptr, scales, out, is_kept, number, first, end, lane, lanes, wanted < rows},
      {factor, count, stride, mode, flags, sizes});
}
