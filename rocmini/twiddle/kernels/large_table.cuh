// w(n)^u for u < n, from the large table: one factor for each digit of u.
template <int DIGITS, class R>
DEVICE Complex<R> large_twiddle(const Complex<R>* __restrict__ table, u32 u) {
  constexpr u32 BASE = 1 << DIGIT_BITS;
  Complex<R> product = table[u % BASE];
  UNROLL for (int d = 1; d < DIGITS; d++)
    product = product * table[BASE * d + (u >> DIGIT_BITS * d) % BASE];
  return product;
}
