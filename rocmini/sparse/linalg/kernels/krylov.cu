// One stage of CG or BiCGSTAB: whatever vector work lies between two sums.
//
// A stage leaves each block's share of its dot products, and every block of the next stage adds
// those up in the same order. So the scalars never visit the host, and need no atomics. A block
// may still be reading `before` when another writes `after`, which is why there are two.
#include "sparse/kernels/block_sum.cuh"

// As in stages.py.
enum Stage { DOTS, GATHER, START, CG_RESIDUAL, CG_DIRECTION, HALF_STEP, FULL_STEP, NEW_DIRECTION };
enum Preconditioner { NONE, DIAGONAL, OTHER };
enum Status { RUNNING, CONVERGED, NOT_FINITE = -1, ZERO_RHO = -10, ZERO_DIVISOR = -11 };

struct State {
  i64 status, iterations;
  Wide rho, alpha, omega;
};

DEVICE double real_part(double x) { return x; }
DEVICE double real_part(Complex<double> z) { return z.re; }
DEVICE double quotient(double a, double b) { return a / b; }
DEVICE Complex<double> quotient(Complex<double> a, Complex<double> b) {
  const double scale = 1 / larger(larger(b.re, -b.re), larger(b.im, -b.im));  // against overflow
  b = b * scale;
  return a * conjugate(b) * (scale / (b.re * b.re + b.im * b.im));
}
DEVICE bool is_finite(Wide x) { return x - x == Wide(0); }
DEVICE Wide dot(T a, T b) { return conjugate(Wide(a)) * Wide(b); }

DEVICE i64 check(Wide divisor, Status if_zero) {
  return !is_finite(divisor) ? NOT_FINITE : divisor == Wide(0) ? if_zero : RUNNING;
}

struct Sums {
  Wide first[THREADS / WAVE], second[THREADS / WAVE];
};

KERNEL(const State* __restrict__ before, State* __restrict__ after,
       const Wide* __restrict__ given, i64 count, Wide* __restrict__ shares, i64 n,
       double squared_target, double scale, T* __restrict__ x, T* __restrict__ r,
       T* __restrict__ p, const T* __restrict__ q, T* __restrict__ z,
       const T* __restrict__ diagonal, const T* __restrict__ shadow, const T* __restrict__ t,
       T* __restrict__ p_hat) {
  constexpr bool ENDS = STAGE == CG_DIRECTION || STAGE == NEW_DIRECTION;
  auto& lds = lds_as<Sums[2]>();
  const auto each = [&](i64 length, auto visit) {
    _Pragma("unroll 2")
    for (i64 i = grid_thread(THREADS); i < length; i += grid_threads(THREADS)) visit(i);
  };

  Wide first = 0, second = 0;
  if (STAGE >= START) {
    for (int i = threadIdx.x; i < count; i += THREADS) {
      first = first + given[i];
      if (ENDS || STAGE == FULL_STEP) second = second + given[count + i];
    }
    first = sum_over_block(first, lds[0].first);
    if (ENDS || STAGE == FULL_STEP) second = sum_over_block(second, lds[0].second);
  }

  State state = *before;
  if (STAGE == START) state = {check(first, ZERO_RHO), 0, first};
  const bool was_running = state.status == RUNNING;
  Wide beta = 0;
  if (was_running && (STAGE == CG_RESIDUAL || STAGE == HALF_STEP)) {
    state.status = check(first, ZERO_DIVISOR);
    if (state.status == RUNNING) state.alpha = quotient(state.rho, first);
    if (state.status == RUNNING && !is_finite(state.alpha)) state.status = NOT_FINITE;
  } else if (was_running && STAGE == FULL_STEP) {
    state.omega = second == Wide(0) ? Wide(0) : quotient(first, second);  // t is 0 if r is
    if (!is_finite(state.omega)) state.status = NOT_FINITE;
  } else if (was_running && ENDS) {
    state.iterations++;
    state.status = real_part(second) <= squared_target ? i64(CONVERGED) : check(first, ZERO_RHO);
    if (STAGE == NEW_DIRECTION && state.status == RUNNING)
      state.status = check(state.omega, ZERO_DIVISOR);
    if (state.status == RUNNING) beta = quotient(first, state.rho);
    if (state.status == RUNNING && STAGE == NEW_DIRECTION)
      beta = beta * quotient(state.alpha, state.omega);
    state.rho = first;
  }
  if (grid_thread(THREADS) == 0) *after = state;
  // CG makes its last step in the stage that finds it converged.
  if (STAGE == START || (STAGE == CG_DIRECTION ? !was_running : state.status != RUNNING)) return;

  const T alpha = T(state.alpha), omega = T(state.omega);
  // x is in the caller's units, and the other vectors are divided by `scale`.
  const T x_alpha = T(state.alpha * scale), x_omega = T(state.omega * scale);
  const auto preconditioned = [&](T value, i64 i) {
    return PRECONDITIONER == DIAGONAL ? diagonal[i] * value : value;
  };
  first = second = 0;
  each(STAGE == GATHER ? count : n, [&](i64 i) {
    if (STAGE == DOTS) {
      first = first + dot(r[i], z[i]), second = second + dot(r[i], r[i]);
    } else if (STAGE == GATHER) {
      first = first + given[i];
    } else if (STAGE == CG_RESIDUAL) {
      const T residual = r[i] = r[i] - alpha * q[i];
      first = first + dot(residual, preconditioned(residual, i));
      second = second + dot(residual, residual);
    } else if (STAGE == CG_DIRECTION) {
      const T direction = p[i];
      x[i] = x[i] + x_alpha * direction;
      p[i] = (PRECONDITIONER == OTHER ? z[i] : preconditioned(r[i], i)) + T(beta) * direction;
    } else if (STAGE == HALF_STEP) {
      const T residual = r[i] = r[i] - alpha * q[i];
      if (PRECONDITIONER == DIAGONAL) z[i] = preconditioned(residual, i);
    } else if (STAGE == FULL_STEP) {
      const bool is_plain = PRECONDITIONER == NONE;
      x[i] = x[i] + x_alpha * (is_plain ? p : p_hat)[i] + x_omega * (is_plain ? r : z)[i];
      const T residual = r[i] = r[i] - omega * t[i];
      first = first + dot(shadow[i], residual), second = second + dot(residual, residual);
    } else {
      const T direction = p[i] = r[i] + T(beta) * (p[i] - omega * q[i]);
      if (PRECONDITIONER == DIAGONAL) p_hat[i] = preconditioned(direction, i);
    }
  });
  if (ENDS || STAGE == HALF_STEP) return;
  first = sum_over_block(first, lds[1].first), second = sum_over_block(second, lds[1].second);
  if (threadIdx.x == 0) shares[blockIdx.x] = first, shares[gridDim.x + blockIdx.x] = second;
}
