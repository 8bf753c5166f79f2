// A cascade of IIR sections in the transposed direct form II. Each thread runs one chunk of a
// signal.
//
// A chunk starts from the sum of its `starts` and `corrections`, or a signal's first one from
// `first`. With WRITES, the kernel stores the outputs, and each signal's `last` state. Without, it
// stores by how much each chunk's end misses the next one's start, which `state_scan.cu` turns into
// corrections.
//
// The block moves SPAN items of each chunk at a time through LDS, so that memory is read in runs.
#include "runtime/kernels/layout.cuh"
#include "signal/_filters/kernels/multiply_add.cuh"
#include "signal/_filters/kernels/staging.cuh"

enum Stream { SIGNAL, OUTPUT, CHUNK, INDEX };
constexpr int PER_SECTION = 2 * ORDER + 1;  // b, and then -a without its leading 1
constexpr int MANY = 0x7fffffff;            // more items than a last chunk lacks
constexpr int BATCH = ORDER > 8 ? 2 : sizeof(Work) > 4 ? 4 : 8;

template <int COUNT> DEVICE void advance(Work (&state)[SECTIONS][ORDER], Out* items,
                                         const Factor* factors, int sections) {
  Work values[COUNT];
  UNROLL for (int j = 0; j < COUNT; j++) values[j] = Work(items[j]);
  UNROLL for (int s = 0; s < SECTIONS; s++) {
    if (s && s >= sections) break;
    const Factor *b = factors + s * PER_SECTION, *a = b + ORDER;
    UNROLL for (int j = 0; j < COUNT; j++) {
      const Work x = values[j], y = values[j] = multiply_add(x, b[0], state[s][0]);
      UNROLL for (int k = 1; k <= ORDER; k++) {
        const Work fed = k < ORDER ? multiply_add(x, b[k], state[s][k % ORDER]) : x * b[k];
        state[s][k - 1] = multiply_add(y, a[k], fed);
      }
    }
  }
  if constexpr (WRITES) UNROLL for (int j = 0; j < COUNT; j++) items[j] = Out(values[j]);
}

KERNEL_WITH_RESIDENT(RESIDENT)(const In* signal, Out* out, const Out* first, const Wide* starts,
                               const Wide* corrections, Wide* misses, Out* last, Cascade cascade,
                               Chunks chunks, Layout layout) {
  Lds& lds = lds_as<Lds>();
  const i64 thread = grid_thread(THREADS);
  const bool is_idle = thread >= chunks.threads;
  const Offsets at = offsets_of(is_idle ? 0 : thread, layout);
  const i64 length = is_idle ? 0 : smaller(chunks.length, chunks.total - at[CHUNK] * chunks.length);
  const int missing = smaller<i64>(chunks.length - length, MANY);
  lds.read[threadIdx.x] = {at[SIGNAL], missing};
  if (WRITES) lds.written[threadIdx.x] = {at[OUTPUT], missing};
  for (int i = threadIdx.x; i < SECTIONS * PER_SECTION; i += THREADS)
    lds.factor[i] = Factor(cascade.factor[i]);

  // The arrays of states have a row for each chunk but a signal's first.
  const int width = cascade.sections * cascade.order;
  const i64 next = (at[INDEX] * chunks.later + at[CHUNK]) * width;
  Work state[SECTIONS][ORDER];
  const auto for_state = [&](auto visit) {
    UNROLL for (int s = 0; s < SECTIONS; s++)
      UNROLL for (int k = 0; k < ORDER; k++)
        if (s < cascade.sections && k < cascade.order) visit(state[s][k], s * ORDER + k);
  };
  UNROLL for (auto& section : state) UNROLL for (Work& item : section) item = Work(0);
  if (at[CHUNK] == 0) {
    if (first) for_state([&](Work& item, int i) { item = Work(first[at[INDEX] * width + i]); });
  } else if (starts) {
    for_state([&](Work& item, int i) {
      const Wide start = starts[next - width + i];
      item = Work(corrections ? start + corrections[next - width + i] : start);
    });
  }

  // A thread moves its own chunk's items, unless a chunk's items are neighbours in memory.
  constexpr int ROWS = THREADS / SPAN;
  const int row = threadIdx.x / SPAN, column = threadIdx.x % SPAN;
  Out* own = lds.tile[threadIdx.x];
  if (threadIdx.x == 0) lds.short_chunks = 0;
  __syncthreads();
  if (missing) atomicAdd(&lds.short_chunks, 1);
  __syncthreads();
  NO_UNROLL for (i64 done = 0; done < chunks.length; done += SPAN) {
    const int count = smaller<i64>(larger<i64>(length - done, 0), SPAN);
    const int room = smaller<i64>(larger<i64>(chunks.length - done - column, 0), MANY);
    const bool is_full = !lds.short_chunks && done + SPAN <= chunks.length;
    if (chunks.reads_rows) {
      const In* from = past(signal, (done + column) * chunks.in_stride);
      const Chunk* chunk = lds.read + row - ROWS;
      const auto stage = [&](auto next) {
        stage_items(&lds.tile[row][column], ROWS * (SPAN + 1), SPAN, next);
      };
      if (is_full) stage([&] { return past(from, (chunk += ROWS)->offset); });
      else
        stage([&] { return (chunk += ROWS)->missing < room ? past(from, chunk->offset) : signal; });
    } else {
      const In* from = past(signal, at[SIGNAL] + (done - 1) * chunks.in_stride);
      stage_items(own, 1, count, [&] { return from = past(from, chunks.in_stride); });
    }
    await_copies();
    __syncthreads();
    int j = 0;
    NO_UNROLL for (; j + BATCH <= count; j += BATCH) {
      asm volatile("" ::: "memory");  // or the compiler would hold every factor in a register
      advance<BATCH>(state, own + j, lds.factor, cascade.sections);
    }
    NO_UNROLL for (; j < count; j++) {
      asm volatile("" ::: "memory");
      advance<1>(state, own + j, lds.factor, cascade.sections);
    }
    __syncthreads();
    if constexpr (WRITES) {
      if (chunks.writes_rows) {
        Out* to = past(out, (done + column) * chunks.out_stride);
        const Chunk* chunk = lds.written + row;
        const Out* from = &lds.tile[row][column];
        const auto store = [&](bool exists) {
          if (exists) *past(to, chunk->offset) = *from;
          chunk += ROWS, from += ROWS * (SPAN + 1);
        };
        if (is_full) repeat(SPAN, [&] { store(true); });
        else repeat(SPAN, [&] { store(chunk->missing < room); });
      } else {
        Out* to = past(out, at[OUTPUT] + done * chunks.out_stride);
        const Out* from = own;
        repeat(count, [&] { *to = *from++, to = past(to, chunks.out_stride); });
      }
      __syncthreads();
    }
  }

  if (is_idle) return;
  if constexpr (WRITES) {
    if (last && at[CHUNK] == chunks.later)
      for_state([&](Work& item, int i) { last[at[INDEX] * width + i] = Out(item); });
  } else {
    for_state([&](Work& item, int i) {
      misses[next + i] = starts ? Wide(item) - starts[next + i] : Wide(item);
    });
  }
}
