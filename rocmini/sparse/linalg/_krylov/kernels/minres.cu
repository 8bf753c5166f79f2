// The stages of MINRES: Lanczos's recurrence, and a QR factorisation of its tridiagonal matrix.
//
// u is a Lanczos vector of length beta, v is M u / beta, and q is A v. `residual` is measured in M's
// norm, so with a preconditioner r follows the plain residual too.
#include "sparse/linalg/_krylov/kernels/stage.cuh"

DEVICE i64 check_square(double square) {
  return !is_finite(square) ? NOT_FINITE : square < 0 ? INDEFINITE : RUNNING;
}

STAGE_WITH_RESIDENT(STAGE == LANCZOS ? 4 : 0)(
    STAGE_PARAMETERS, const T* __restrict__ u, T* __restrict__ older_u, const T* __restrict__ w,
    T* __restrict__ older_w, T* __restrict__ x, T* __restrict__ spare, T* __restrict__ r,
    T* __restrict__ v, const T* __restrict__ q, const T* __restrict__ z,
    const T* __restrict__ diagonal, double flatness) {
  const Dots sums = totals<STAGE == START>(given, count);
  const double sum = real_part(sums.first);
  State state = *before;
  if (state.status != RUNNING) return pass_on(after, state);

  if (STAGE == START) {
    state.status = sum == 0 ? i64(INDEFINITE) : check_square(sum);
    state.beta = state.residual = square_root(sum), state.cosine = -1;
    state.least_square = real_part(sums.second);
    pass_on(after, state);
    const Real to_unit = 1 / state.beta;
    for_items(n, [&](i64 i) { v[i] = v[i] * to_unit; });
  } else if (STAGE == LANCZOS) {
    state.alpha = sum;
    pass_on(after, state);
    const Real of_u = sum / state.beta, of_older = state.beta * inverse_or_zero(state.older_beta);
    Wide square = 0;
    for_items(n, [&](i64 i) {
      const T next = older_u[i] = q[i] - of_u * u[i] - of_older * older_u[i];
      square = square + dot(next, preconditioned(next, diagonal, i));
    });
    leave_shares(shares, square, 0);
  } else if (STAGE == STEP) {
    // The new column, after the last two rotations.
    const double beta = square_root(sum), epsilon = state.next_epsilon;
    const double delta = state.cosine * state.next_delta + state.sine * state.alpha;
    const double pivot = state.sine * state.next_delta - state.cosine * state.alpha;
    state.next_epsilon = state.sine * beta, state.next_delta = -state.cosine * beta;
    state.norm = larger(state.norm, rotation(state.alpha, beta).length);
    // Squares that have begun to vanish end the run, as those that overflow do.
    state.status = state.norm > 0 && state.norm < 0x1p-450 ? i64(NOT_FINITE) : check_square(sum);
    if (state.status == RUNNING && rotation(pivot, state.next_delta).length <= flatness * state.norm)
      state.status = LEAST_SQUARES;
    if (state.status != RUNNING) return pass_on(after, state);

    const Rotation turn = rotation(pivot, beta);
    const double phi = turn.cosine * state.residual;
    state.cosine = turn.cosine, state.sine = turn.sine, state.residual *= turn.sine;
    const Move xs = move(state, x, spare, PRECONDITIONER != NONE && is_best(state));
    state.older_beta = state.beta, state.beta = beta, state.iterations++;
    if (PRECONDITIONER == NONE) {  // so the residual never rises
      state.least_square = state.residual * state.residual, state.marks = HAS_GAINED;
      if (state.least_square <= squared_target) state.status = CONVERGED;
    }
    pass_on(after, state);

    const Real of_v = 1 / turn.length, of_w = delta / turn.length, of_older = epsilon / turn.length;
    const Real step = phi * scale, to_unit = inverse_or_zero(beta);
    const Real of_r = turn.sine * turn.sine, of_next = phi / turn.length;
    Wide square = 0;
    for_items(n, [&](i64 i) {
      const T next = older_u[i];
      const T direction = older_w[i] = of_v * v[i] - of_w * w[i] - of_older * older_w[i];
      xs.to[i] = xs.from[i] + step * direction;
      v[i] = (PRECONDITIONER == OTHER ? z[i] : preconditioned(next, diagonal, i)) * to_unit;
      if (PRECONDITIONER == NONE) return;
      const T residual = r[i] = of_r * r[i] - of_next * next;
      square = square + dot(residual, residual);
    });
    if (PRECONDITIONER != NONE) leave_shares(shares, square, 0);
  } else {
    note_residual(state, sum);
    state.status = sum <= squared_target || state.beta == 0 ? i64(CONVERGED) : check_square(sum);
    pass_on(after, state);
  }
}
