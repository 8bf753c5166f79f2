// y = alpha * sum + beta * y. x, y and the scalars are all of type Sum.

// A scalar that is on the device if `pointer` is not null.
DEVICE Sum scalar(const Sum* pointer, Sum value) { return pointer ? *pointer : value; }

// Skips a factor of 1, whose imaginary zero would turn an infinity into NaN.
DEVICE Sum scaled(Sum factor, Sum value) { return factor == Sum(1) ? value : Sum(factor * value); }

DEVICE void update(Sum& y, Sum alpha, Sum sum, Sum beta) {
  const Sum product = scaled(alpha, sum);
  y = beta == Sum(0) ? product : Sum(product + scaled(beta, y));
}
