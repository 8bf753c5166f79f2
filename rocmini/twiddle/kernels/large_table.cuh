// w(n)^u for u < n, from the 256-ary table: one factor for each byte of u.
template <int DIGITS, class R>
DEVICE Complex<R> large_twiddle(const Complex<R>* __restrict__ table, u32 u) {
  Complex<R> product = table[u & 255];
  UNROLL for (int d = 1; d < DIGITS; d++) product = product * table[256 * d + (u >> 8 * d & 255)];
  return product;
}
