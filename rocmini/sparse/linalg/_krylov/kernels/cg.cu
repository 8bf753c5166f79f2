// The stages of conjugate gradients. q is A p, and z is M r unless M is a diagonal.
#include "sparse/linalg/_krylov/kernels/stage.cuh"

KERNEL(STAGE_PARAMETERS, T* __restrict__ x, T* __restrict__ r, T* __restrict__ p,
       const T* __restrict__ q, const T* __restrict__ z, const T* __restrict__ diagonal) {
  const Dots sums = totals<STAGE == DIRECTION>(given, count);
  if (STAGE == START) return pass_on(after, {check(sums.first, ZERO_RHO), 0, sums.first});
  State state = *before;
  if (state.status != RUNNING) return pass_on(after, state);

  if (STAGE == RESIDUAL) {
    find_alpha(state, sums.first);
    pass_on(after, state);
    if (state.status != RUNNING) return;
    const T alpha = T(state.alpha);
    Wide rho = 0, squared_norm = 0;
    for_items(n, [&](i64 i) {
      const T residual = r[i] = r[i] - alpha * q[i];
      rho = rho + dot(residual, preconditioned(residual, diagonal, i));
      squared_norm = squared_norm + dot(residual, residual);
    });
    leave_shares(shares, rho, squared_norm);
  } else {  // which also makes the last step, when it finds the solve converged
    judge(state, sums.first, sums.second, squared_target);
    Wide beta = 0;
    if (state.status == RUNNING) beta = quotient(sums.first, state.rho);
    state.rho = sums.first;
    pass_on(after, state);
    const T step = T(state.alpha * scale);
    for_items(n, [&](i64 i) {
      const T direction = p[i];
      x[i] = x[i] + step * direction;
      p[i] = (PRECONDITIONER == OTHER ? z[i] : preconditioned(r[i], diagonal, i)) +
             T(beta) * direction;
    });
  }
}
