// What the stages of every Krylov method share. A stage is the vector work between two sums.
//
// A stage leaves each block's share of its dot products, and every block of the next stage adds
// those up in the same order. So the scalars never visit the host, and need no atomics. A block
// may still be reading `before` when another writes `after`, which is why there are two.
#include "sparse/_primitives/kernels/block_sum.cuh"
#include "sparse/linalg/_problem/kernels/scalars.cuh"

// A method's kernel takes these, then its vectors. x is in the caller's units, and the other
// vectors are divided by `scale`.
#define STAGE_PARAMETERS                                                                        \
  const State* __restrict__ before, State* __restrict__ after, const Wide* __restrict__ given, \
      i64 count, Wide* __restrict__ shares, i64 n, double squared_target, double scale

DEVICE Wide dot(T a, T b) { return conjugate(Wide(a)) * Wide(b); }

DEVICE i64 check(Wide divisor, Status if_zero) {
  return !is_finite(divisor) ? NOT_FINITE : divisor == Wide(0) ? if_zero : RUNNING;
}

DEVICE T preconditioned(T value, const T* diagonal, i64 i) {
  return PRECONDITIONER == DIAGONAL ? diagonal[i] * value : value;
}

template <class Visit> DEVICE void for_items(i64 length, Visit visit) {
  _Pragma("unroll 2")
  for (i64 i = grid_thread(THREADS); i < length; i += grid_threads(THREADS)) visit(i);
}

// Two dot products.
struct Dots {
  Wide first, second;
};

// The totals of what the last stage left: the first alone, or BOTH.
template <bool BOTH> DEVICE Dots totals(const Wide* given, i64 count) {
  auto& lds = lds_as<Sums>().given;
  Wide first = 0, second = 0;
  for (int i = threadIdx.x; i < count; i += THREADS) {
    first = first + given[i];
    if (BOTH) second = second + given[count + i];
  }
  first = sum_over_block(first, lds[0]);
  if (BOTH) second = sum_over_block(second, lds[1]);
  return {first, second};
}

DEVICE void leave_shares(Wide* shares, Wide first, Wide second) {
  auto& lds = lds_as<Sums>().left;
  first = sum_over_block(first, lds[0]), second = sum_over_block(second, lds[1]);
  if (threadIdx.x == 0) shares[blockIdx.x] = first, shares[gridDim.x + blockIdx.x] = second;
}

DEVICE void pass_on(State* after, const State& state) {
  if (grid_thread(THREADS) == 0) *after = state;
}

// The Givens rotation that takes (a, b) to (length, 0).
struct Rotation {
  double cosine, sine, length;
};

// Every thread makes several, and a Radeon divides slowly, so the scaling is by powers of two.
DEVICE Rotation rotation(double a, double b) {
  const double size = larger(magnitude(a), magnitude(b));
  const double scale = size > 0x1p500 ? 0x1p-600 : size < 0x1p-500 ? 0x1p600 : 1;
  const double unscale = size > 0x1p500 ? 0x1p600 : size < 0x1p-500 ? 0x1p-600 : 1;
  a *= scale, b *= scale;
  const double length = square_root(a * a + b * b);
  if (length == 0) return {1, 0, 0};
  return {a / length, b / length, length * unscale};
}

// The step along a direction: alpha = rho / divisor.
template <class Scalars> DEVICE void find_alpha(Scalars& state, Wide divisor) {
  state.status = check(divisor, ZERO_DIVISOR);
  if (state.status == RUNNING) state.alpha = quotient(state.rho, divisor);
  if (state.status == RUNNING && !is_finite(state.alpha)) state.status = NOT_FINITE;
}

// Counts an iteration, given the next rho and the residual's squared norm.
DEVICE void judge(State& state, Wide rho, Wide squared_norm, double squared_target) {
  state.iterations++;
  state.status = real_part(squared_norm) <= squared_target ? i64(CONVERGED) : check(rho, ZERO_RHO);
}
