// The stages that LSQR and LSMR share: Golub and Kahan's bidiagonalisation, and when to stop.
//
// The matrix is `gain * A`, whose norm is about 1. u has length beta and v length 1. q is A v, and t
// is A's adjoint times u.
#include "sparse/linalg/_krylov/kernels/stage.cuh"

#define VECTOR_PARAMETERS                                                                     \
  i64 columns, T* __restrict__ u, T* __restrict__ v, const T* __restrict__ q,                 \
      const T* __restrict__ t, T* __restrict__ x, T* __restrict__ w

// Ends an iteration, given the norms that its last stage could not know. The status is SciPy's
// `istop`.
DEVICE void judge_least_squares(State& state) {
  const double allowed = state.matrix_norm * state.x_norm, r = state.residual;
  const double product = state.matrix_norm * r, ratio = 1 / state.condition;
  if (!is_finite(r + allowed + state.gradient)) state.status = NOT_FINITE;
  else if (r <= state.btol * state.b_norm + state.atol * allowed) state.status = 1;
  else if (state.gradient <= state.atol * product) state.status = 2;
  else if (ratio * state.conlim <= 1 && state.conlim > 0) state.status = 3;
  else if (r <= state.roundoff * (state.b_norm + allowed)) state.status = 4;
  else if (state.gradient <= state.roundoff * product) state.status = 5;
  else if (ratio <= state.roundoff) state.status = 6;
  state.is_unjudged = 0;
}

// Every stage but STEP. `measured` takes the sums that STEP left.
template <class Measured>
DEVICE void bidiagonalise(State state, Dots sums, State* after, Wide* shares, i64 n, i64 columns,
                          T* u, T* v, const T* q, const T* t, Measured measured) {
  if (STAGE != RIGHT && state.is_unjudged) measured(state, sums), judge_least_squares(state);
  if (STAGE == RIGHT) state.beta = square_root(real_part(sums.first));
  pass_on(after, state);
  if (STAGE == JUDGE || state.status != RUNNING) return;

  const double to_unit = inverse_or_zero(state.beta);
  const double of_product = STAGE == LEFT ? state.gain : state.gain * to_unit;
  const Real of_own = STAGE == LEFT ? state.alpha * to_unit : state.beta;
  T* own = STAGE == LEFT ? u : v;
  Wide square = 0;
  for_items(STAGE == LEFT ? n : columns, [&](i64 i) {
    const T next = own[i] = T(Wide((STAGE == LEFT ? q : t)[i]) * of_product) - of_own * own[i];
    square = square + dot(next, next);
  });
  leave_shares(shares, square, 0);
}
