// Runs a grid on the CPU: one block at a time, its threads as fibers.
//
// makecontext gives a fiber its stack, but switches are long jumps, since swapcontext makes a
// system call each time. Neither needs assembly, so this runs on any processor.

#undef _FORTIFY_SOURCE  // it refuses a jump to another stack
#define _XOPEN_SOURCE 700
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

namespace {

// AddressSanitizer replaces the library's jump with one that is ten times slower. GCC has a jump
// of its own on every processor.
#ifdef __clang__
typedef jmp_buf Resumption;
#define MARK(point) _setjmp(point)
void jump(Resumption point) { _longjmp(point, 1); }
#else
typedef void* Resumption[5];
#define MARK(point) __builtin_setjmp(point)
__attribute__((noinline)) void jump(Resumption point) { __builtin_longjmp(point, 1); }
#endif

constexpr unsigned MAX_THREADS = 1024, MAX_WAVE = 64, STACK_BYTES = 128 << 10;
constexpr int POISON = 0xff;  // NaN as a float, -1 as an integer
#ifdef ROCMINI_SANITIZE
constexpr unsigned GUARD_BYTES = 0;  // the sanitizer's own guard also catches reads
#else
constexpr unsigned GUARD_BYTES = 4096;
#endif
constexpr int GUARD = 0xfe;

enum State { READY, AT_WAVE_OPERATION, AT_BARRIER, DONE };

struct Fiber {
  Resumption resume;
  void* stack;
  bool started;
  State state;
  unsigned word;
};

Fiber fibers[MAX_THREADS];
Resumption scheduler;
unsigned wave_words[MAX_WAVE];
emulator::Machine machine;
emulator::Entry* entry;
void** arguments;

void suspend(State state) {
  Fiber& fiber = fibers[machine.thread.x];
  fiber.state = state;
  if (!MARK(fiber.resume)) jump(scheduler);
}

void barrier() { suspend(AT_BARRIER); }

const unsigned* meet(unsigned word) {
  fibers[machine.thread.x].word = word;
  suspend(AT_WAVE_OPERATION);
  return wave_words;
}

void fiber_main() {
  for (;;) {
    entry(&machine, arguments);
    suspend(DONE);
  }
}

void resume(unsigned thread) {
  machine.thread.x = thread;
  if (MARK(scheduler)) return;
  Fiber& fiber = fibers[machine.thread.x];
  if (fiber.started) jump(fiber.resume);
  free(fiber.stack);  // an abandoned one still has the sanitizer's marks
  fiber.stack = malloc(STACK_BYTES);
  fiber.started = true;
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = fiber.stack;
  context.uc_stack.ss_size = STACK_BYTES;
  makecontext(&context, fiber_main, 0);
  setcontext(&context);
}

// Runs a wave until each lane is at a barrier or done. False if its lanes diverge.
bool run_wave(unsigned first, unsigned lanes, bool backwards) {
  for (;;) {
    unsigned meeting = 0;
    for (unsigned i = 0; i < lanes; i++) {
      const unsigned thread = first + (backwards ? lanes - 1 - i : i);
      if (fibers[thread].state != DONE) resume(thread);
      meeting += fibers[thread].state == AT_WAVE_OPERATION;
    }
    if (meeting == 0) return true;
    if (meeting != machine.wave) return false;
    for (unsigned lane = 0; lane < lanes; lane++) wave_words[lane] = fibers[first + lane].word;
  }
}

const char* run_block(unsigned threads, bool backwards) {
  for (unsigned thread = 0; thread < threads; thread++) fibers[thread].state = READY;
  const unsigned waves = (threads + machine.wave - 1) / machine.wave;
  for (unsigned done = 0; done < threads;) {
    for (unsigned i = 0; i < waves; i++) {
      const unsigned first = (backwards ? waves - 1 - i : i) * machine.wave;
      const unsigned lanes = threads - first < machine.wave ? threads - first : machine.wave;
      if (!run_wave(first, lanes, backwards)) return "only part of a wave reached a shuffle";
    }
    done = 0;
    for (unsigned thread = 0; thread < threads; thread++) done += fibers[thread].state == DONE;
  }
  return nullptr;
}

}  // namespace

// Returns what went wrong, or null.
extern "C" __attribute__((visibility("default"))) const char* run_grid(
    emulator::Entry* kernel, void** values, unsigned blocks, unsigned threads, unsigned wave,
    unsigned lds_bytes) {
  auto* lds = static_cast<unsigned char*>(malloc(lds_bytes + GUARD_BYTES));
  memset(lds + lds_bytes, GUARD, GUARD_BYTES);
  machine = {{0}, {0}, {blocks}, wave, lds, barrier, meet};
  entry = kernel;
  arguments = values;

  const char* fault = nullptr;
  for (unsigned block = 0; block < blocks && !fault; block++) {
    machine.block.x = block;
    memset(lds, POISON, lds_bytes);
    // Odd blocks run their threads in reverse, so a missing barrier shows in either direction.
    fault = run_block(threads, block % 2);
  }
  if (fault)
    for (Fiber& fiber : fibers) fiber.started = false;
  for (unsigned i = 0; i != GUARD_BYTES && !fault; i++)
    if (lds[lds_bytes + i] != GUARD) fault = "a thread wrote past the end of LDS";
  free(lds);
  return fault;
}
