// y = alpha * A x + beta * y, with a thread for each row. Padding never reads x.
#include "sparse/kernels/result.cuh"

constexpr int IN_FLIGHT = 4;

KERNEL(const Value* __restrict__ values, const Sum* __restrict__ x, Sum* __restrict__ y,
       i64 x_stride, i64 y_stride, const Sum* alpha_pointer, Sum alpha_value,
       const Sum* beta_pointer, Sum beta_value, const Index* __restrict__ columns, i64 rows,
       i64 width) {
  for (i64 row = grid_thread(THREADS); row < rows; row += grid_threads(THREADS)) {
    Sum sum = 0;
    for (i64 slot = 0; slot < width; slot += IN_FLIGHT) {
      Index column[IN_FLIGHT];
      Value value[IN_FLIGHT];
      UNROLL for (int i = 0; i < IN_FLIGHT; i++) {
        const i64 at = (slot + i) * rows + row;
        column[i] = slot + i < width ? load_once(columns + at) : -1;
        value[i] = slot + i < width ? load_once(values + at) : Value(0);
      }
      Sum term[IN_FLIGHT];
      UNROLL for (int i = 0; i < IN_FLIGHT; i++)
        term[i] = column[i] < 0 ? Sum(0) : x[column[i] * x_stride];
      UNROLL for (int i = 0; i < IN_FLIGHT; i++)
        if (column[i] >= 0) sum = sum + Coefficient(value[i]) * term[i];
    }
    update(y[row * y_stride], scalar(alpha_pointer, alpha_value), sum,
           scalar(beta_pointer, beta_value));
  }
}
