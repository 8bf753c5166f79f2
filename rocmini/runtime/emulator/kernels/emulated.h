// The device language for the host compiler. No system header is included: they compile slowly.

#define ROCMINI_EMULATOR
#define __global__
#define __host__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __builtin_nontemporal_load(from) (*(from))
#define threadIdx (emulator::machine->thread)
#define blockIdx (emulator::machine->block)
#define gridDim (emulator::machine->blocks)

namespace emulator {

static Machine* machine;

template <class... Taken> struct Call {
  template <class Kernel> static void with(Kernel kernel, void**, Taken... taken) {
    kernel(taken...);
  }
  template <class Next, class... Rest, class Kernel>
  static void with(Kernel kernel, void** arguments, Taken... taken) {
    Next next;
    __builtin_memcpy(&next, *arguments, sizeof next);
    Call<Taken..., Next>::template with<Rest...>(kernel, arguments + 1, taken..., next);
  }
};

template <class... A> void call(void (*kernel)(A...), void** arguments) {
  Call<>::with<A...>(kernel, arguments);
}

template <class... A> const int* argument_sizes(void (*)(A...)) {
  static const int sizes[] = {sizeof...(A), sizeof(A)...};
  return sizes;
}

}  // namespace emulator

#define EMULATOR_ENTRY(kernel)                                                              \
  extern "C" __attribute__((visibility("default"))) void emulator_entry(                    \
      emulator::Machine* machine, void** arguments) {                                       \
    emulator::machine = machine;                                                            \
    emulator::call(kernel, arguments);                                                      \
  }                                                                                         \
  extern "C" __attribute__((visibility("default"))) const int* emulator_argument_sizes() {  \
    return emulator::argument_sizes(kernel);                                                \
  }

inline void __syncthreads() { emulator::machine->barrier(); }

inline unsigned __shfl_down(unsigned word, int lanes) {
  const unsigned wave = emulator::machine->wave, lane = threadIdx.x % wave;
  return emulator::machine->meet(word)[lane + lanes < wave ? lane + lanes : lane];
}

inline unsigned __shfl(unsigned word, int lane) { return emulator::machine->meet(word)[lane]; }

inline unsigned __shfl_up(unsigned word, int lanes) { return __shfl_down(word, -lanes); }

inline unsigned long long __ballot(int vote) {
  const unsigned* votes = emulator::machine->meet(vote != 0);
  unsigned long long mask = 0;
  for (unsigned lane = emulator::machine->wave; lane--;) mask = mask << 1 | votes[lane];
  return mask;
}

inline void __threadfence() {}

template <class T> T atomicAdd(T* to, decltype(T()) more) {
  const T found = *to;
  *to += more;
  return found;
}

inline int atomicMin(int* to, int value) {
  const int found = *to;
  if (value < found) *to = value;
  return found;
}

inline unsigned atomicCAS(unsigned* to, unsigned expected, unsigned value) {
  const unsigned found = *to;
  if (found == expected) *to = value;
  return found;
}

template <class T> T max(T a, T b) { return a > b ? a : b; }

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}
