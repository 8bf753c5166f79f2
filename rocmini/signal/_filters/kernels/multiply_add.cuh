// sum + x * factor, in as few fused operations as the types allow.

template <class T> DEVICE T multiply_add(T x, T factor, T sum) { return sum + x * factor; }
template <class R> DEVICE Complex<R> multiply_add(Complex<R> x, R factor, Complex<R> sum) {
  return sum + x * factor;
}
template <class R> DEVICE Complex<R> multiply_add(Complex<R> x, Complex<R> factor, Complex<R> sum) {
  return (sum + x * factor.re) - times_minus_i(x) * factor.im;
}
