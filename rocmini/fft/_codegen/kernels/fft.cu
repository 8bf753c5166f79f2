// One sweep through global memory: each block reads some lines, transforms them and writes them.
// `source` may be `out`.
//
// The passes may form two chains. With a filter between them they are a circular convolution, which
// is a caller's, or which chirps turn into Bluestein's algorithm. Without one they are a plane's
// columns, then its rows.
#include "fft/_codegen/kernels/reader.cuh"
#include "fft/_codegen/kernels/writer.cuh"
#include "fft/_codegen/kernels/filter.cuh"

using First = Pass<0>;
using Last = Pass<PASSES - 1>;

// The block's lines, distributed over its threads in memory order. A thread keeps its position from
// one line to the next, so that addresses are cheap.
template <class P> struct InOrder {
  static constexpr u32 PIECES = (P::N + THREADS - 1) / THREADS;
  static constexpr u32 WIDTH = smaller<u32>(P::N, THREADS), TOGETHER = THREADS / WIDTH;
  static constexpr u32 ROUNDS = (P::LINES + TOGETHER - 1) / TOGETHER * PIECES;

  // Calls visit(round, line, position). The last round may pass the last line.
  template <u32 COUNT = ROUNDS, class Visit>
  DEVICE static void for_items(Visit visit, u32 first = 0) {
    if (THREADS % WIDTH && threadIdx.x >= TOGETHER * WIDTH) return;
    UNROLL for (u32 i = 0; i < COUNT; i++) {
      const u32 round = first + i;
      const u32 line = threadIdx.x / WIDTH + round / PIECES * TOGETHER;
      const u32 position = threadIdx.x % WIDTH + round % PIECES * WIDTH;
      if (position < P::N) visit(round, line, position);
    }
  }
};

// The four-step twiddles:
// values[j] *= w^(phase * (first + j * step)), from few lookups: j is split into two digits.
template <int R>
DEVICE void apply_twiddles(Z* values, const Z* __restrict__ table, u32 phase, u32 first, u32 step) {
  const auto power = [&](u32 k) { return large_twiddle<TWIDDLE_DIGITS>(table, phase * k); };
  constexpr int LOW = smaller(R, 4);
  Z low[LOW];
  low[0] = power(first);
  UNROLL for (int j = 1; j < LOW; j++) low[j] = low[0] * power(j * step);
  UNROLL for (int high = 0; high < R; high += LOW) {
    const Z factor = high ? power(high * step) : Z(1);
    UNROLL for (int j = 0; j < LOW && high + j < R; j++)
      values[high + j] = values[high + j] * (high ? low[j] * factor : low[j]);
  }
}

struct Block {
  const Loaded* source;
  Stored* out;
  Arrays arrays;
  const Job& job;
  const Layout& layout;
  Roots roots;
  const Z* chirp;
  i64 first_item;  // lines, or planes
  u32 items;
  u32 repeat;

  // Staging locates many lines in each thread, and is planned only for lines along one axis.
  DEVICE Offsets locate(u32 item) const {
    if (!STAGE_LOAD && !STAGE_STORE)
      return offsets_of(first_item + smaller(item, items - 1), layout);
    Offsets at;
    UNROLL for (int s = 0; s < STREAMS; s++)
      at.of[s] = first_item * layout.axis[0].stride[s] + item * layout.axis[0].stride[s];
    return at;
  }

  DEVICE Offsets within_plane(Offsets at, u32 line) const {
    UNROLL for (int s = 0; s < STREAMS; s++) at.of[s] += line * job.plane_stride[s];
    return at;
  }

  // Threads past the end redo the last item, and store nothing.
  DEVICE Offsets locate_load(u32 line) const {
    constexpr u32 columns = First::LINES / ITEMS;
    const Offsets at = locate(smaller(line / columns, items - 1));
    return within_plane(at, load_plane_hooks(job, arrays, at).remap(line % columns));
  }

  DEVICE Offsets locate_store(u32 line) const {
    constexpr u32 rows = Last::LINES / ITEMS;
    const Offsets at = locate(line / rows);
    return within_plane(at, store_plane_hooks(job, arrays, at).remap(line % rows));
  }

  DEVICE Reader reader_at(const Offsets& at, u32 lane = 0, bool is_at_edge = false) const {
    const bool is_plain =
        LOADS_IN_ORDER && (!UNIT_LOAD || First::LINES == 1) && LOAD_CHIRP == NO_CHIRP;
    const LoadHooks hooks = load_hooks(job, arrays, at, repeat);
    const Loaded* line = hooks.select_line(source + at[SOURCE]) + hooks.offset(Reader::step(job));
    return {line, hooks, job, roots, is_plain ? lane : 0, is_at_edge};
  }

  DEVICE Writer writer_at(const Offsets& at, u32 lane = 0) const {
    const bool is_plain = STORES_IN_ORDER && (!UNIT_STORE || Last::LINES == 1);
    return {out + at[OUT], store_hooks(job, arrays, at, repeat), job, roots, is_plain ? lane : 0};
  }

  DEVICE u32 last_chirp() const { return job.chirp_length - 1 + zero_of(repeat); }

  DEVICE bool stores(u32 line) const { return line < items * (Last::LINES / ITEMS); }

  DEVICE Z read(const Offsets& at, u32 position, u32 lane, bool is_at_edge) const {
    const Reader reader = reader_at(at, lane, is_at_edge);
    const auto on_line = [&](u32 n) {
      return PART_OF_LOAD ? u32(at[LOAD_POSITION]) + n * u32(job.load_step) : n;
    };
    if constexpr (LOAD_CHIRP == NO_CHIRP) {
      return reader(on_line(position));
    } else {
      if (LOAD_CHIRP == OF_SWEEP && 2 * position >= First::N) return 0;
      // Loads are clamped, not skipped, so that no branch keeps them from being in flight together.
      const u32 wanted = LOAD_CHIRP == OF_LINE ? on_line(position) : position;
      const u32 n = smaller<u32>(wanted, last_chirp());
      const u32 i = LOAD_CHIRP == OF_LINE ? n : on_line(n);
      const Z z = LoadHooks::SEES_LINES ? reader(i) : reader(i) * chirp[n];
      return n == wanted ? z : Z(0);
    }
  }

  DEVICE u32 store_position(const Offsets& at, u32 position) const {
    return PART_OF_STORE ? u32(at[STORE_POSITION]) + position * u32(job.store_step) : position;
  }

  // The chirp's index for an output, which is dropped from chirp_length on.
  DEVICE u32 chirp_index(const Offsets& at, u32 position) const {
    return STORE_CHIRP == OF_LINE ? store_position(at, position) : position;
  }

  DEVICE bool is_kept(const Offsets& at, u32 position) const {
    if (STORE_CHIRP == OF_SWEEP && 2 * position >= Last::N) return false;
    const u32 length = u32(job.chirp_length) + zero_of(repeat);
    return STORE_CHIRP == NO_CHIRP || chirp_index(at, position) < length;
  }

  template <bool STAGED> DEVICE void load(Z (&v)[REGISTERS]) const {
    if constexpr (STAGED) {
      auto& lds = lds_as<Z[First::LINES * STAGE_PITCH]>();
      using Items = InOrder<First>;
      Z held[Items::ROUNDS];
      Items::for_items([&](u32 i, u32 line, u32 n) {
        held[i] = read(locate_load(line), n, 0, LoadHooks::HAS_EDGES);
      });
      Items::for_items([&](u32 i, u32 line, u32 n) {
        if (line < First::LINES) lds[line * STAGE_PITCH + n] = held[i];
      });
      __syncthreads();
      First::for_values(v, [&](Z& z, u32 n) { z = lds[First::coords().line * STAGE_PITCH + n]; });
    } else {
      const Offsets at = locate_load(First::coords().line);
      if constexpr (LoadHooks::HAS_EDGES) {
        const auto at_edge = [&](Z& z, u32 n) { z = read(at, n, 0, true); };
        if (!reader_at(at).hooks.is_inside()) return First::for_values_in_batches<4>(v, at_edge);
      }
      const auto visit = [&](Z& z, u32 n) { z = read(at, n, First::coords().lane, false); };
      if constexpr (LOAD_BATCH) First::for_values_in_batches<LOAD_BATCH>(v, visit);
      else First::for_values(v, visit);
    }
  }

  DEVICE void show_lines(Z (&v)[REGISTERS]) const {
    if (STAGE_LOAD) __syncthreads();
    reader_at(locate_load(First::coords().line)).hooks.on_line<First>(v);
    if (LOAD_CHIRP != NO_CHIRP)
      First::for_values_in_batches<FILTER_BATCH>(v, [&](Z& z, u32 n) {
        z = z * chirp[smaller<u32>(n, last_chirp())];
      });
  }

  // A block that has a compute unit to itself leaves memory idle while it computes, so it
  // prefetches the lines of a later block.
  DEVICE void prefetch_lines(Z (&v)[REGISTERS]) const {
    const i64 next = first_item + First::coords().line + job.lookahead;
    if (u64(next) >= u64(job.lines)) return;
    const Reader reader = reader_at(offsets_of(next, layout));
    First::for_values(v, [&](Z&, u32 n) { prefetch(reader.address(PACKED ? 2 * n : n)); });
  }

  template <bool THROUGH_LDS>
  DEVICE void store(Z (&v)[REGISTERS], const Offsets& at) const {
    const u32 own_line = Last::coords().line;
    const Writer own = writer_at(at, Last::coords().lane);
    if constexpr (THROUGH_LDS) {
      auto& lds = lds_as<Z[Last::LINES * STAGE_PITCH]>();
      if (PASSES > 1 || STAGE_LOAD) __syncthreads();
      Last::for_values(v, [&](Z& z, u32 k) {
        if (is_kept(at, k)) lds[own_line * STAGE_PITCH + k] = z;
      });
      __syncthreads();
      const auto write = [&](const Offsets& at, u32 line, u32 k) {
        const Writer writer = writer_at(at);
        const u32 start = line * STAGE_PITCH;
        if (!stores(line) || !is_kept(at, k)) return;
        writer(store_position(at, k), lds[start + writer.first(k)], lds[start + writer.second(k)]);
      };
      if (STAGE_STORE) {
        // In batches, since each unrolled round keeps a mask in AMD's few scalar registers.
        constexpr u32 ROUNDS = InOrder<Last>::ROUNDS, BATCH = ROUNDS > 20 ? 8 : ROUNDS;
        NO_UNROLL for (u32 first = 0; first < ROUNDS; first += BATCH)
          InOrder<Last>::for_items<BATCH>(
              [&](u32, u32 line, u32 k) { write(locate_store(line), line, k); }, first);
      } else {
        Last::for_values(v, [&](Z&, u32 k) { write(at, own_line, k); });
      }
    } else if (stores(own_line)) {
      Last::for_values(v, [&](Z& z, u32 k) {
        if (is_kept(at, k)) own(store_position(at, k), z, z);
      });
    }
  }
};

struct ChirpFilter : Hook {
  const Z* spectrum;

  DEVICE Z apply(u32 k, Z z) const { return z * spectrum[k]; }
};

// Blocks go to the dies round-robin, and each die has its own L2. Neighbouring blocks of columns
// share cache lines, so they are renumbered to meet on one die.
DEVICE u32 block_number() {
  constexpr u32 GROUP = DIES * NEIGHBOURS;
  const u32 block = blockIdx.x, within = block % GROUP;
  if (NEIGHBOURS == 1 || block - within + GROUP > gridDim.x) return block;
  return block - within + within % DIES * NEIGHBOURS + within / DIES;
}

DEVICE void work_on(const Block& block, const Z* __restrict__ twiddles, const Z* __restrict__ large,
                    const Z* __restrict__ chirp_spectrum) {
  const Job& job = block.job;
  Z v[REGISTERS];
  block.load<STAGE_LOAD>(v);
  if (PREFETCH) block.prefetch_lines(v);
  if constexpr (LoadHooks::SEES_LINES) block.show_lines(v);
  if constexpr (FILTER_AT == 0) {
    transform<0, PASSES, Writer>(v, twiddles, STAGE_LOAD);
  } else {
    transform<0, FILTER_AT, PlainEnding>(v, twiddles, STAGE_LOAD);
    const Offsets at = LOAD_CHIRP == NO_CHIRP ? block.locate_load(Middle::coords().line) : Offsets{};
    if constexpr (FILTERS)
      apply_filter(v, middle_hooks(job, block.arrays, at), block.roots);
    else
      apply_filter(v, ChirpFilter{{}, chirp_spectrum + at[SPECTRUM]}, block.roots);
#ifdef MIDDLE_WRITES
    __syncthreads();  // or a thread that redoes the last item might load it after it is stored
#endif
    transform<FILTER_AT, PASSES, Writer>(v, twiddles, true);
  }

  const Offsets at = block.locate_store(Last::coords().line);
  if constexpr (STORE_CHIRP != NO_CHIRP) {
    Last::for_values_in_batches<FILTER_BATCH>(v, [&](Z& z, u32 k) {
      const u32 n = smaller<u32>(block.chirp_index(at, k), block.last_chirp());
      z = STORE_CHIRP == OF_SWEEP && 2 * k >= Last::N ? Z(0) : conjugate(z) * block.chirp[n];
    });
  }
  if constexpr (TWIDDLE_DIGITS > 0) {
    Last::for_butterflies(v, [&](Z* values, u32 b) {
      apply_twiddles<Last::R>(values, large, at[PHASE], block.store_position(at, b),
                              Last::BEFORE * (PART_OF_STORE ? u32(job.store_step) : 1));
    });
  }
  block.store<STAGE_STORE || GATHERS>(v, at);
}

KERNEL_WITH_WAVES(RESIDENT, SIMD_WAVES)(
    const Loaded* source, Stored* out, HOOK_PARAMETERS Job job, Layout layout,
    const Z* __restrict__ real_twiddles, const Z* __restrict__ shifts, const Z* __restrict__ twiddles,
    const Z* __restrict__ large, const Z* __restrict__ chirp,
    const Z* __restrict__ chirp_spectrum) {
  const i64 first = job.block(block_number()) * ITEMS;
  // The first axis may be padded to whole blocks, so that each block starts aligned.
  const i64 left =
      job.width ? job.width - modulo(first, layout.axis[0].length) : job.lines - first;
  const u32 items = ITEMS == 1 ? 1 : smaller<i64>(left, ITEMS);
  // Hooks that add to what a line has stored take it to another frame in each repeat.
#ifdef REPEATS
  NO_UNROLL for (u32 repeat = 0; repeat < REPEATS; repeat++)
#else
  constexpr u32 repeat = 0;  // even a loop of one trip makes AMD's compiler space the loads out
#endif
  {
    if (repeat) __syncthreads();
    const u32 zero = zero_of(repeat);
    const Roots roots = {job, real_twiddles + zero, shifts};
    const Block block = {
        source, out, {HOOK_ARRAYS}, job, layout, roots, chirp + zero, first, items, repeat};
    work_on(block, twiddles + zero, large, chirp_spectrum + zero);
  }
}
