// Reduces a formula over some axes, for primitives/kernels/reduce.cu. loops.py writes `Arrays`.

constexpr int OUT = STREAMS - 1;
enum { ADD, MINIMUM, MAXIMUM };  // the values of COMBINATION

// The largest or the smallest value of a type.
template <class T> DEVICE T extreme(bool is_largest) {
  if constexpr (op::IS_INTEGER<T>) {
    const u64 largest = ~0ull >> (64 - 8 * sizeof(T) + (T(-1) < T(0)));
    return T(is_largest ? largest : ~largest);
  } else {
    return T(same_bits<float>(is_largest ? 0x7f800000u : 0xff800000u));
  }
}
template <> DEVICE bool extreme<bool>(bool is_largest) { return is_largest; }

template <class T> DEVICE T combined(T a, T b) {
  if constexpr (COMBINATION == ADD) return op::add(a, b);
  else return COMBINATION == MINIMUM ? op::minimum(a, b) : op::maximum(a, b);
}
template <class T> DEVICE T neutral() {
  if constexpr (COMBINATION == ADD) return T(0);
  else return extreme<T>(COMBINATION == MINIMUM);
}

template <class T> DEVICE T divided(T total, i64 by) { return by == 1 ? total : total / T(by); }
template <class R> DEVICE Complex<R> divided(Complex<R> total, i64 by) {
  return by == 1 ? total : op::divide_by_number(total, Complex<R>(R(by)));
}

#define PARAMETERS ARRAY_PARAMETERS Out* out, Job job, Layout kept, Layout summed
#define ARGUMENTS {ARRAYS}, out, job, kept, summed

struct Reduction {
  Arrays arrays;
  Out* out;
  const Job& job;
  const Layout &kept, &summed;

  DEVICE Position locate(i64 result) const { return position_of<KEPT_RANK>(result, kept); }
  DEVICE Items load(const Position& start, Offset term) const {
    Position at = position_of<SUMMED_RANK>(term, summed);
    UNROLL for (int s = 0; s < OUT; s++) at.of[s] += start[s];
    return arrays.loaded(at, job);
  }
  DEVICE Out map(const Items& items, Offset, bool counts) const {
    return op::where(counts, op::as<Out>(arrays.evaluated(items).of_0), identity());
  }
  DEVICE Out identity() const { return neutral<Out>(); }
  template <class T> DEVICE T combine(T a, T b) const { return combined(a, b); }
  DEVICE void finish(const Position& start, Total total) const {
    out[start[OUT]] = op::as<Out>(divided(total, job.divisor));
  }
};
