// Bluestein's long tables. `low` and `high` have w(2n) to the low and the high bits of an exponent.

using Wide = Complex<double>;

DEVICE Wide chirp(const Wide* low, const Wide* high, i64 k, i64 n) {
  const i64 exponent = k * k % (2 * n);
  return low[exponent & ((1 << LOW_BITS) - 1)] * high[exponent >> LOW_BITS];
}

KERNEL(const Wide* __restrict__ source, void* __restrict__ out, const Wide* __restrict__ low,
       const Wide* __restrict__ high, const i64* __restrict__ factors, i64 job, i64 n, i64 size) {
  const i64 i = grid_thread(THREADS), k = smaller(i, size - i);
  if (i >= size) return;
  if (job == CHIRP) static_cast<Value*>(out)[i] = Value(chirp(low, high, i, n));
  if (job == WRAP) static_cast<Wide*>(out)[i] = k < n ? conjugate(chirp(low, high, k, n)) : Wide(0);
  if (job != REVERSE_DIGITS) return;
  i64 from = 0;
  for (i64 rest = i, weight = size, digit = 0; weight > 1; digit++) {
    weight /= factors[digit];
    from += rest / weight * (size / weight / factors[digit]), rest %= weight;
  }
  static_cast<Value*>(out)[i] = Value(source[from]);
}
