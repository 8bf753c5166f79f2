// LSQR: a QR factorisation of the bidiagonal matrix, with the damping below it.
#include "sparse/linalg/_krylov/kernels/golub_kahan.cuh"

KERNEL(STAGE_PARAMETERS, VECTOR_PARAMETERS, double* __restrict__ variances) {
  const Dots sums = totals<STAGE == LEFT || STAGE == JUDGE>(given, count);
  State state = *before;
  if (state.status != RUNNING) return pass_on(after, state);
  if (STAGE != STEP)
    return bidiagonalise(state, sums, after, shares, n, columns, u, v, q, t, [](State& s, Dots d) {
      s.x_norm = square_root(real_part(d.first)), s.inverse_square += real_part(d.second);
      s.condition = s.matrix_norm * square_root(s.inverse_square);
    });

  const double alpha = square_root(real_part(sums.first)), beta = state.beta;
  const double column = rotation(rotation(state.alpha, beta).length, state.damp).length;
  state.matrix_norm = rotation(state.matrix_norm, column).length;
  const Rotation damped = rotation(state.pivot, state.damp), turn = rotation(damped.length, beta);
  state.set_aside = rotation(state.set_aside, damped.sine * state.rest).length;
  const double phi = turn.cosine * damped.cosine * state.rest;
  state.rest *= turn.sine * damped.cosine, state.pivot = -turn.cosine * alpha, state.alpha = alpha;
  state.residual = rotation(state.rest, state.set_aside).length;
  state.gradient = magnitude(alpha * turn.sine * phi);
  state.iterations++, state.is_unjudged = 1;
  pass_on(after, state);

  const Real to_unit = inverse_or_zero(alpha), to_direction = inverse_or_zero(turn.length);
  const Real step = phi, theta = turn.sine * alpha;
  Wide x_square = 0, direction_square = 0;
  for_items(columns, [&](i64 i) {
    const T direction = w[i] * to_direction, next = x[i] = x[i] + step * direction;
    w[i] = (v[i] = v[i] * to_unit) - theta * direction;
    const Wide square = dot(direction, direction);
    if (variances) variances[i] += real_part(square);
    x_square = x_square + dot(next, next), direction_square = direction_square + square;
  });
  leave_shares(shares, x_square, direction_square);
}
