// Loads items into LDS, and converts them to its type.

template <class A, class B> constexpr bool IS_SAME = false;
template <class A> constexpr bool IS_SAME<A, A> = true;

template <class To, class From> DEVICE void stage_item(To* to, const From* from) {
  if constexpr (IS_SAME<To, From> && sizeof(To) >= 4) copy_async(to, from);
  else *to = To(*from);
}

// Copies from(i) to to(i) for each i below `count`, with many loads in flight.
template <class To, class From, class Target, class Source>
DEVICE void stage_items(int count, Target to, Source from) {
  if constexpr (HAS_ASYNC_COPIES && IS_SAME<To, From>) {
    _Pragma("unroll 4") for (int i = 0; i < count; i++) stage_item(to(i), from(i));
  } else {
    constexpr int BATCH = sizeof(From) > 8 ? 4 : 8;
    using Bits = Word<sizeof(From)>;
    NO_UNROLL for (int done = 0; done < count; done += BATCH) {
      Bits bits[BATCH];
      const auto clamped = [&](int i) { return smaller(done + i, count - 1); };
      UNROLL for (int i = 0; i < BATCH; i++) bits[i] = same_bits<Bits>(*from(clamped(i)));
      UNROLL for (int i = 0; i < BATCH; i++) *to(clamped(i)) = To(same_bits<From>(bits[i]));
    }
  }
}

template <class T> DEVICE T multiply_add(T x, T factor, T sum) { return sum + x * factor; }
template <class R> DEVICE Complex<R> multiply_add(Complex<R> x, R factor, Complex<R> sum) {
  return sum + x * factor;
}
template <class R> DEVICE Complex<R> multiply_add(Complex<R> x, Complex<R> factor, Complex<R> sum) {
  return (sum + x * factor.re) - times_minus_i(x) * factor.im;
}
