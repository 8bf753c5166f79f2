// Transforms LINES lines of length N in each block. `source` may be `out`.
#include "fft/kernels/hooks.cuh"
#include "fft/kernels/stockham.cuh"

using First = Pass<0>;
using Last = Pass<PASSES - 1>;

struct Staging {
  Z slot[LINES * PITCH];
};

// Calls visit(round, line, position) with the block's items dealt out to threads in memory order.
template <class Visit> DEVICE void for_items_in_order(Visit visit) {
  UNROLL for (int round = 0; round < REGISTERS; round++) {
    const u32 item = threadIdx.x + round * THREADS;
    if ((round + 1) * LANES <= N || item < LINES * N) visit(round, item / N, item % N);
  }
}

template <bool STAGE, class LoaderOf> DEVICE void load(Z (&v)[REGISTERS], LoaderOf loader_of) {
  if constexpr (STAGE) {
    auto& lds = lds_as<Staging>();
    for_items_in_order([&](int round, u32 line, u32 at) { v[round] = loader_of(line)(at, 0); });
    for_items_in_order([&](int round, u32 line, u32 at) { lds.slot[line * PITCH + at] = v[round]; });
    __syncthreads();
    First::for_butterflies(v, [&](Z* values, u32 b) {
      UNROLL for (u32 j = 0; j < First::R; j++)
        values[j] = lds.slot[First::seat().line * PITCH + b + j * First::BUTTERFLIES];
    });
  } else {
    const Loader loader = loader_of(First::seat().line);
    First::for_butterflies(v, [&](Z* values, u32 b) {
      UNROLL for (u32 j = 0; j < First::R; j++) values[j] = loader(b, j * First::BUTTERFLIES);
    });
  }
}

template <bool STAGE, class StorerOf>
DEVICE void store(Z (&v)[REGISTERS], u32 lines, StorerOf storer_of) {
  if constexpr (STAGE) {
    auto& lds = lds_as<Staging>();
    __syncthreads();
    Last::for_butterflies(v, [&](Z* values, u32 b) {
      UNROLL for (u32 j = 0; j < Last::R; j++)
        lds.slot[Last::seat().line * PITCH + b + j * Last::BEFORE] = values[j];
    });
    __syncthreads();
    for_items_in_order([&](int, u32 line, u32 at) {
      if (line < lines) storer_of(line)(at, 0, lds.slot[line * PITCH + at]);
    });
  } else if (Last::seat().line < lines) {
    const Storer storer = storer_of(Last::seat().line);
    Last::for_butterflies(v, [&](Z* values, u32 b) {
      UNROLL for (u32 j = 0; j < Last::R; j++) storer(b, j * Last::BEFORE, values[j]);
    });
  }
}

KERNEL_WITH_RESIDENT(RESIDENT)(const Loaded* source, Z* out, Real sign, Real scale,
                               Real signed_scale, Job job, Layout<3> layout,
                               const Z* __restrict__ twiddles, const Z* __restrict__ large) {
  const i64 first_line = i64(job.backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x) * LINES;
  const u32 lines = smaller<i64>(job.lines - first_line, LINES);
  // Seats past the end redo the last line and store nothing.
  const auto locate = [&](u32 line) {
    return layout.locate<STAGED>(first_line + smaller(line, lines - 1));
  };
  constexpr bool stage_load = STAGED && !LOAD_ACROSS, stage_store = STAGED && !STORE_ACROSS;

  Z v[REGISTERS];
  load<stage_load>(v, [&](u32 line) {
    return Loader{source + locate(line)[SOURCE], job.load_stride, sign};
  });
  if constexpr (PREFETCH > 0) {
    const i64 next = first_line + First::seat().line + (job.backwards ? -job.lookahead : job.lookahead);
    if (u64(next) < u64(job.lines)) {
      const i64 step = UNIT_LOAD ? 1 : job.load_stride;
      const Loaded* line = source + layout.locate(next)[SOURCE];
      First::for_butterflies(v, [&](Z*, u32 b) {
        UNROLL for (u32 j = 0; j < First::R; j++) prefetch(line + b * step + j * First::BUTTERFLIES * step);
      });
    }
  }
  transform(v, twiddles, stage_load);
  if constexpr (TWIDDLE_DIGITS > 0) {
    const u32 phase = locate(Last::seat().line)[PHASE];
    Last::for_butterflies(v, [&](Z* values, u32 b) {
      apply_twiddles<Last::R>(values, large, phase, b, Last::BEFORE);
    });
  }
  store<stage_store>(v, lines, [&](u32 line) {
    return Storer{out + locate(line)[OUT], job.store_stride, scale, signed_scale};
  });
}
