// The stages that any method may use, and that only add up.
#include "sparse/linalg/_krylov/kernels/stage.cuh"

KERNEL(STAGE_PARAMETERS, const T* __restrict__ a, const T* __restrict__ b) {
  pass_on(after, *before);
  if (before->status != RUNNING) return;
  Wide first = 0, second = 0;
  for_items(STAGE == GATHER ? count : n, [&](i64 i) {
    if (STAGE == GATHER) first = first + given[i];
    else first = first + dot(a[i], b[i]), second = second + dot(a[i], a[i]);
  });
  leave_shares(shares, first, second);
}
