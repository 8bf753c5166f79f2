// LSMR: a QR factorisation of the bidiagonal matrix, a second of that factor's transpose, and a
// third for the residual's norm. The names follow Fong and Saunders's paper.
#include "sparse/linalg/_krylov/kernels/golub_kahan.cuh"

KERNEL(STAGE_PARAMETERS, VECTOR_PARAMETERS, T* __restrict__ w_bar) {
  const Dots sums = totals<false>(given, count);
  State state = *before;
  if (state.status != RUNNING) return pass_on(after, state);
  if (STAGE != STEP)
    return bidiagonalise(state, sums, after, shares, n, columns, u, v, q, t, [](State& s, Dots d) {
      s.x_norm = square_root(real_part(d.first));
    });

  const double alpha = square_root(real_part(sums.first)), beta = state.beta;
  state.matrix_norm = rotation(state.matrix_norm, rotation(state.alpha, beta).length).length;
  const Rotation damped = rotation(state.pivot, state.damp), first = rotation(damped.length, beta);
  const double rho = first.length, theta = first.sine * alpha;
  const double theta_bar = state.sine_bar * rho, last_pivot = state.cosine_bar * rho;
  const Rotation second = rotation(last_pivot, theta), third = rotation(state.rho_dot, theta_bar);
  const double zeta = second.cosine * state.zeta_bar;
  const Real of_w_bar = theta_bar * rho * inverse_or_zero(state.rho * state.rho_bar);
  const Real step = zeta * inverse_or_zero(rho * second.length);
  const Real of_w = theta * inverse_or_zero(rho), to_unit = inverse_or_zero(alpha);

  state.set_aside = rotation(state.set_aside, damped.sine * state.rest).length;
  const double kept = damped.cosine * state.rest;
  state.rest = -first.sine * kept;
  state.beta_dot = third.cosine * first.cosine * kept - third.sine * state.beta_dot;
  state.tau = (state.zeta - state.theta_tilde * state.tau) * inverse_or_zero(third.length);
  state.theta_tilde = third.sine * second.length, state.rho_dot = third.cosine * second.length;
  const double tau_dot = (zeta - state.theta_tilde * state.tau) * inverse_or_zero(state.rho_dot);
  const double unmet = rotation(state.rest, state.beta_dot - tau_dot).length;
  state.residual = rotation(unmet, state.set_aside).length;

  if (state.iterations == 0) state.largest = state.least = last_pivot;
  state.condition = larger(state.largest, last_pivot) / smaller(state.least, last_pivot);
  state.largest = state.iterations ? larger(state.largest, second.length) : second.length;
  state.least = state.iterations ? smaller(state.least, second.length) : second.length;
  state.alpha = alpha, state.pivot = first.cosine * alpha, state.rho = rho, state.zeta = zeta;
  state.rho_bar = second.length, state.cosine_bar = second.cosine, state.sine_bar = second.sine;
  state.zeta_bar *= -second.sine, state.gradient = magnitude(state.zeta_bar);
  state.iterations++, state.is_unjudged = 1;
  pass_on(after, state);

  Wide x_square = 0;
  for_items(columns, [&](i64 i) {
    const T old_w = w[i], direction = w_bar[i] = old_w - of_w_bar * w_bar[i];
    const T next = x[i] = x[i] + step * direction;
    w[i] = (v[i] = v[i] * to_unit) - of_w * old_w;
    x_square = x_square + dot(next, next);
  });
  leave_shares(shares, x_square, 0);
}
