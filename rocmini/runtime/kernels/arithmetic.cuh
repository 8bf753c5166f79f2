// The functions that formulas.py lists, with CuPy's results. Arguments have been cast already.
//
// Arithmetic rounds where CuPy's kernels do, so no product may be fused with a later operation.
// A loop (IS_LOOP) calls the library functions that CuPy calls. Within a transform, single
// precision's usual functions have no branch, unless MAY_BRANCH.

namespace op {

template <class To> struct Cast {
  template <class T> DEVICE static To of(T x) { return To(x); }
  template <class R> DEVICE static To of(Complex<R> z) { return To(z.re); }
};
template <> struct Cast<bool> {
  template <class T> DEVICE static bool of(T x) { return !(x == T(0)); }
};
template <class S> struct Cast<Complex<S>> {
  template <class T> DEVICE static Complex<S> of(T x) { return Complex<S>(S(x)); }
  template <class R> DEVICE static Complex<S> of(Complex<R> z) { return Complex<S>(z); }
};
template <class To, class From> DEVICE To as(From x) { return Cast<To>::of(x); }

// A view of bytes as bool may hold any value.
template <class T> DEVICE const T& loaded(const T& item) { return item; }
DEVICE bool loaded(const bool& item) { return reinterpret_cast<const u8&>(item) != 0; }

// By parts, since a choice between two structs puts them in scratch memory on AMD.
template <class T> DEVICE T where(bool first, T a, T b) { return first ? a : b; }
template <class R> DEVICE Complex<R> where(bool first, Complex<R> a, Complex<R> b) {
  return {first ? a.re : b.re, first ? a.im : b.im};
}

#define FROM_LIBRARY(name, function)                             \
  DEVICE float name(float x) { return LIBRARY(function##f)(x); } \
  DEVICE double name(double x) { return LIBRARY(function)(x); }
#define OF_TWO_FROM_LIBRARY(name, function)                                  \
  DEVICE float name(float x, float y) { return LIBRARY(function##f)(x, y); } \
  DEVICE double name(double x, double y) { return LIBRARY(function)(x, y); }
FROM_LIBRARY(absolute, fabs) FROM_LIBRARY(floor, floor) FROM_LIBRARY(ceil, ceil)
FROM_LIBRARY(rint, rint) FROM_LIBRARY(trunc, trunc) FROM_LIBRARY(exp, exp) FROM_LIBRARY(exp2, exp2)
FROM_LIBRARY(expm1, expm1) FROM_LIBRARY(log, log) FROM_LIBRARY(log2, log2) FROM_LIBRARY(log10, log10)
FROM_LIBRARY(log1p, log1p) FROM_LIBRARY(tan, tan) FROM_LIBRARY(arcsin, asin)
FROM_LIBRARY(arccos, acos) FROM_LIBRARY(arctan, atan) FROM_LIBRARY(sinh, sinh)
FROM_LIBRARY(cosh, cosh) FROM_LIBRARY(tanh, tanh) FROM_LIBRARY(arcsinh, asinh)
FROM_LIBRARY(arccosh, acosh) FROM_LIBRARY(arctanh, atanh)
OF_TWO_FROM_LIBRARY(arctan2, atan2) OF_TWO_FROM_LIBRARY(power, pow)
OF_TWO_FROM_LIBRARY(with_sign_of, copysign) OF_TWO_FROM_LIBRARY(library_hypot, hypot)
OF_TWO_FROM_LIBRARY(least, fmin) OF_TWO_FROM_LIBRARY(greatest, fmax)
FROM_LIBRARY(library_sin, sin) FROM_LIBRARY(library_cos, cos)
DEVICE float multiply_add(float a, float b, float c) { return LIBRARY(fmaf)(a, b, c); }
DEVICE double multiply_add(double a, double b, double c) { return LIBRARY(fma)(a, b, c); }
template <class T> constexpr bool IS_INTEGER = T(0.5) == T(0) || sizeof(T) == 1;

template <class T> DEVICE T absolute(T integer) { return integer < 0 ? T(0 - u64(integer)) : integer; }
template <class T> DEVICE bool isnan(T x) { return !(x == x); }
template <class R> DEVICE bool isinf(R x) { return absolute(x) == same_bits<float>(0x7f800000); }
template <class R> DEVICE bool isinf(Complex<R> z) { return isinf(z.re) | isinf(z.im); }
template <class T> DEVICE bool isfinite(T x) { return !isnan(x) & !isinf(x); }

// Integers wrap.
template <class T> struct Wrapping { using Type = T; };
template <> struct Wrapping<i32> { using Type = u32; };
template <> struct Wrapping<u16> { using Type = u32; };
template <> struct Wrapping<i64> { using Type = u64; };
template <class T> DEVICE typename Wrapping<T>::Type wrapping(T x) { return x; }

template <class T> DEVICE T add(T a, T b) { return wrapping(a) + wrapping(b); }
template <class T> DEVICE T subtract(T a, T b) { return wrapping(a) - wrapping(b); }
template <class T> DEVICE T multiply(T a, T b) { return rounded_product(wrapping(a), wrapping(b)); }
// A compiler chose which product CuPy's complex kernels leave unrounded. The tests check our copy
// of its choices, which for AMD depend on whether b is a number or an array.
template <class R> DEVICE Complex<R> multiply_by_number(Complex<R> a, Complex<R> b) {
  return {multiply_add(a.re, b.re, -(a.im * b.im)), multiply_add(a.re, b.im, a.im * b.re)};
}
template <class R> DEVICE Complex<R> multiply(Complex<R> a, Complex<R> b) {
  return IS_AMD ? multiply_by_number(b, a) : multiply_by_number(a, b);
}
template <class T, class S> DEVICE T scale(T a, S b) { return a * b; }  // b may be real
template <class T> DEVICE T square(T x) { return multiply(x, x); }
template <class T> DEVICE T negative(T x) { return -wrapping(x); }
template <class R> DEVICE Complex<R> negative(Complex<R> z) { return scale_parts(z, R(-1), R(-1)); }
template <class T> DEVICE T conjugate(T x) { return ::conjugate(x); }
template <class R> DEVICE R nan_to_num(R x, R nan, R above, R below) {
  return isnan(x) ? nan : !isinf(x) ? x : x > 0 ? above : below;
}
template <class R> DEVICE Complex<R> nan_to_num(Complex<R> z, R nan, R above, R below) {
  return {nan_to_num(z.re, nan, above, below), nan_to_num(z.im, nan, above, below)};
}
template <class R> DEVICE R real(Complex<R> z) { return z.re; }
template <class R> DEVICE R imag(Complex<R> z) { return z.im; }
template <class T> DEVICE T sign(T x) { return isnan(x) ? x : T((x > 0) - (x < 0)); }
template <class T> DEVICE T minimum(T a, T b) {
  if constexpr (IS_INTEGER<T>) return smaller(a, b);
  else return isnan(a) | isnan(b) ? a + b : least(a, b);
}
template <class T> DEVICE T maximum(T a, T b) {
  if constexpr (IS_INTEGER<T>) return larger(a, b);
  else return isnan(a) | isnan(b) ? a + b : greatest(a, b);
}
template <class T> DEVICE T clip(T x, T low, T high) {
  return (low > high) | (x > high) ? high : x < low ? low : x;
}
template <class T> DEVICE bool equal(T a, T b) { return a == b; }
template <class T> DEVICE bool not_equal(T a, T b) { return !(a == b); }
template <class T> DEVICE bool less(T a, T b) { return a < b; }
template <class T> DEVICE bool less_equal(T a, T b) { return a <= b; }
template <class T> DEVICE bool greater(T a, T b) { return a > b; }
template <class T> DEVICE bool greater_equal(T a, T b) { return a >= b; }
template <class T> DEVICE T bitwise_and(T a, T b) { return a & b; }
template <class T> DEVICE T bitwise_or(T a, T b) { return a | b; }
template <class T> DEVICE T bitwise_xor(T a, T b) { return a ^ b; }
template <class T> DEVICE T invert(T x) { return ~x; }
DEVICE bool invert(bool x) { return !x; }

// For exponents from 0 to 3. More products would stray over 2 ulp from `pow`.
template <class T> DEVICE T small_power(T x, T exponent) {
  const bool is_odd = (exponent == 1) | (exponent == 3);
  return multiply(where(is_odd, x, T(1)), where(exponent >= 2, square(x), T(1)));
}

DEVICE float divide(float a, float b) { return IS_LOOP ? a / b : unbranched_quotient(a, b); }
DEVICE double divide(double a, double b) { return a / b; }
// Inside a transform, whose rounding is coarser, a scale factor need not have CuPy's last bit.
DEVICE float inverse_of(float x) { return IS_LOOP ? 1 / x : rough_reciprocal(x); }
DEVICE double inverse_of(double x) { return 1 / x; }
// Both are first scaled by the divisor's 1-norm.
template <class R> DEVICE Complex<R> divide_by_number(Complex<R> a, Complex<R> b, bool packs = false) {
  const R by = inverse_of(absolute(b.re) + absolute(b.im));
  a = {a.re * by, a.im * by}, b = {b.re * by, b.im * by};
  const R norm = packs ? square(b.re) + square(b.im) : multiply_add(b.re, b.re, b.im * b.im);
  const R re = packs ? multiply_add(a.im, b.im, a.re * b.re) : multiply_add(a.re, b.re, a.im * b.im);
  const R im = multiply_add(a.im, b.re, -(a.re * b.im)), inverse = inverse_of(norm);
  return {multiply(re, inverse), multiply(im, inverse)};
}
template <class R> DEVICE Complex<R> divide(Complex<R> a, Complex<R> b) {
  return divide_by_number(a, b, HAS_FLOAT_PAIRS && sizeof(R) == 4);
}
template <class T> DEVICE T reciprocal(T x) { return divide(T(1), x); }

// These two round down, a float's quotient after it is rounded. An integer over 0 gives 0.
template <class T> DEVICE T floor_divide(T a, T b) {
  if constexpr (!IS_INTEGER<T>) return floor(a / b);
  else if (b == 0 || (b < 0 && b == T(-1))) return multiply(a, b);
  else return a / b - (a % b != 0 && (a < 0) != (b < 0));
}
template <class T> DEVICE T remainder(T a, T b) {
  if constexpr (!IS_INTEGER<T>) return multiply_add(-floor_divide(a, b), b, a);
  else return b == 0 ? 0 : subtract(a, multiply(floor_divide(a, b), b));
}

DEVICE double sqrt(double x) { return square_root(x); }
DEVICE float sqrt(float x) { return IS_LOOP ? LIBRARY(sqrtf)(x) : unbranched_root(x); }

// A power of two keeps the squares in range, and changes no digit.
template <class R> DEVICE R hypot(R a, R b) {
  if (IS_LOOP) return library_hypot(a, b);
  constexpr R FAR = sizeof(R) == 4 ? 0x1p40 : 0x1p400, BY = sizeof(R) == 4 ? 0x1p80 : 0x1p700;
  const R size = larger(absolute(a), absolute(b));
  const R by = size > FAR ? 1 / BY : size < 1 / FAR ? BY : 1;
  const R root = sqrt((a * by) * (a * by) + (b * by) * (b * by));
  const R back = size > FAR ? BY : size < 1 / FAR ? 1 / BY : 1;
  return isinf(a) ? absolute(a) : isinf(b) ? absolute(b) : root * back;
}
template <class R> DEVICE R absolute(Complex<R> z) { return hypot(z.re, z.im); }
template <class R> DEVICE R angle(Complex<R> z) { return arctan2(z.im, z.re); }

// cos x + i sin x.
DEVICE Complex<double> phasor(double x) { return {library_cos(x), library_sin(x)}; }

// An angle as whole quarter turns, and at most an eighth of a turn more or less.
struct Reduced {
  u32 quarters;
  float rest;
};

// Payne and Hanek's method: the digits of x times a window on those of 1 / 2π are its turns.
DEVICE Reduced reduced_exactly(float x) {
  constexpr u64 HIGH = 0x28be60db9391054a, MIDDLE = 0x7f09d5f47d4d3770, LOW = 0x36d8a5664f10e410;
  const u32 bits = same_bits<u32>(x);
  const int skipped = larger<int>((bits >> 23) - 150 + 64, 0), shift = skipped % 64;
  const u64 first = skipped < 64 ? 0 : skipped < 128 ? HIGH : MIDDLE;
  const u64 second = skipped < 64 ? HIGH : skipped < 128 ? MIDDLE : LOW;
  const u64 turns = (first << shift | second >> 1 >> (63 - shift)) * ((bits & 0x7fffff) | 0x800000);
  const float rest = float(i32(turns >> 30)) + float(u32(turns << 2) >> 8) * 0x1p-24f;
  return {u32((turns + (1ull << 61)) >> 62), rest * (1.5707963268f * 0x1p-32f) + x * 0};
}

// Cody and Waite's method, with π / 2 in three parts. Adding 1.5 × 2^23 rounds to an integer.
DEVICE Reduced reduced(float x) {
  const float biased = LIBRARY(fmaf)(x, 0.636619772f, 0x1.8p23f);
  const float turned = 0x1.8p23f - biased;
  float rest = LIBRARY(fmaf)(turned, 0x1.921fb6p0f, x);
  rest = LIBRARY(fmaf)(turned, -0x1.777a5cp-25f, rest);
  rest = LIBRARY(fmaf)(turned, -0x1.ee59dap-50f, rest);
  const bool is_near = x < 1e5f;
  if (MAY_BRANCH && __builtin_expect(is_near, true)) return {same_bits<u32>(biased), rest};
  const Reduced far = reduced_exactly(x);
  return {is_near ? same_bits<u32>(biased) : far.quarters, is_near ? rest : far.rest};
}

DEVICE Complex<float> phasor(float x) {
  if (IS_LOOP) return {library_cos(x), library_sin(x)};
  const auto [quarters, r] = reduced(absolute(x));
  const float s = r * r;  // Taylor's series
  const float odd = 1 / 120.f + s * (-1 / 5040.f + s * (1 / 362880.f));
  const float sine = r + r * s * (-1 / 6.f + s * odd);
  const float even = 1 / 24.f + s * (-1 / 720.f + s * (1 / 40320.f - s * (1 / 3628800.f)));
  const float cosine = 1 + s * (-0.5f + s * even);
  const float re = quarters & 1 ? -sine : cosine, im = quarters & 1 ? cosine : sine;
  return {quarters & 2 ? -re : re, (quarters >> 1 ^ same_bits<u32>(x) >> 31) & 1 ? -im : im};
}
template <class R> DEVICE R cos(R x) { return phasor(x).re; }
template <class R> DEVICE R sin(R x) { return phasor(x).im; }

// The largest argument for which `exp` is finite.
template <class R> constexpr R LARGEST_EXPONENT = sizeof(R) == 4 ? 88.72283 : 709.782712893384;

// e^x * turn * factor, also where e^x alone would overflow.
template <class R> DEVICE Complex<R> grown(R x, Complex<R> turn, R factor) {
  constexpr R TAKEN = sizeof(R) == 4 ? 88 : 709;
  constexpr R OWED = sizeof(R) == 4 ? 1.6516362549940018e38 : 8.218407461554972e307;
  const bool is_large = x > LARGEST_EXPONENT<R>;
  const R size = exp(is_large ? x - TAKEN : x) * factor, rest = is_large ? OWED : 1;
  return {multiply(size * turn.re, rest), multiply(size * turn.im, rest)};
}

template <class R> DEVICE Complex<R> exp(Complex<R> z) {
  const Complex<R> usual = grown(z.re, phasor(z.im), R(1));
  const bool has_no_angle = isinf(z.re) & !isfinite(z.im), vanishes = has_no_angle & (z.re < 0);
  return {vanishes ? 0 : has_no_angle ? z.re : usual.re, vanishes ? 0 : z.im == 0 ? z.im : usual.im};
}

// Where C leaves the sign of a zero open, CuPy takes it from a NaN.
template <class R> DEVICE R signed_zero(R x) { return with_sign_of(R(0), x); }

// {cosh x * turn.re, sinh x * turn.im}
template <class R> DEVICE Complex<R> hyperbolic(R x, Complex<R> turn) {
  if (absolute(x) < (sizeof(R) == 4 ? 9 : 22))
    return {multiply(cosh(x), turn.re), multiply(sinh(x), turn.im)};
  const Complex<R> large = grown(absolute(x), turn, R(0.5));
  return {large.re, x < 0 ? -large.im : large.im};
}
template <class R> DEVICE Complex<R> cosh(Complex<R> z) {
  const Complex<R> usual = hyperbolic(z.re, phasor(z.im));
  const R side = isnan(z.re) ? z.re + z.re : with_sign_of(R(1), z.re);
  if (z.im == 0) return {cosh(z.re), signed_zero(side * z.im)};
  if (isfinite(z.im)) return usual;
  return {isinf(z.re) ? absolute(z.re) : usual.re, z.re == 0 ? signed_zero(z.re * (z.im - z.im)) : usual.im};
}
template <class R> DEVICE Complex<R> sinh(Complex<R> z) {
  const Complex<R> turn = phasor(z.im), usual = hyperbolic(z.re, Complex<R>(turn.im, turn.re));
  if (z.im == 0) return {sinh(z.re), z.im};
  if (isfinite(z.im)) return {usual.im, usual.re};
  const R re = z.re == 0 ? signed_zero(z.re * (z.im - z.im)) : usual.im;
  return {isinf(z.re) ? absolute(z.re) : re, usual.re};
}
template <class R> DEVICE Complex<R> cos(Complex<R> z) { return cosh(Complex<R>(-z.im, z.re)); }
template <class R> DEVICE Complex<R> sin(Complex<R> z) {
  return times_minus_i(sinh(Complex<R>(-z.im, z.re)));
}

// Kahan's formulas. A factor of 4 keeps the sum in range.
template <class R> DEVICE Complex<R> sqrt(Complex<R> z) {
  constexpr R HUGE_PART = sizeof(R) == 4 ? 0x1p126 : 0x1p1022;
  const R size = larger(absolute(z.re), absolute(z.im));
  const R by = size >= HUGE_PART ? 0.5 : size <= 2 / HUGE_PART ? 2 : 1;
  const R re = absolute(z.re) * (by * by), im = absolute(z.im) * (by * by);
  const R root = sqrt((re + hypot(re, im)) * R(0.5));
  const R large = multiply(root, 1 / by), small = root == 0 ? 0 : divide(im, 2 * root) / by;
  if (isinf(z.im)) return {absolute(z.im), z.im};
  return {z.re < 0 ? small : large, with_sign_of(z.re < 0 ? large : small, z.im)};
}

}  // namespace op
