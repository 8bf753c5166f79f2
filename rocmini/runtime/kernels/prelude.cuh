// Comes first in every kernel. All that differs between HIP, CUDA and the emulator is here.

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

#define DEVICE __device__ __forceinline__
#define CONSTEXPR __host__ __device__ constexpr  // HIP evaluates global constants as the host
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

// Without launch bounds gfx942 allows 128 registers and spills.
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS) KERNEL_NAME

enum Shuffle { UP, DOWN, FROM_LANE };

#if defined(ROCMINI_EMULATOR) || defined(__HIPCC_RTC__) || defined(__HIPCC__)

constexpr bool IS_AMD = true;
#if defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
constexpr bool HAS_FLOAT_PAIRS = true;  // in hardware
#else
constexpr bool HAS_FLOAT_PAIRS = false;
#endif

// HIP's second launch bound counts waves on a SIMD, not blocks, so it is left out.
#define KERNEL_WITH_RESIDENT(blocks) KERNEL
// The compiler does not see dynamic LDS. Unless it is told how few waves share a SIMD, it saves
// registers for more of them, by waiting for each load before it issues the next.
#define KERNEL_WITH_WAVES(blocks, waves) \
  extern "C" __global__ __attribute__((amdgpu_waves_per_eu(1, waves))) void \
  __launch_bounds__(THREADS) KERNEL_NAME
DEVICE u32 shuffle_word(u32 word, int lanes, Shuffle way) {
  if (way == FROM_LANE) return __shfl(word, lanes);
#if __has_builtin(__builtin_amdgcn_sched_barrier)
  // Within a row of 16 lanes, DPP's row_shl takes the place of a trip through LDS.
  if (way == DOWN && __builtin_constant_p(lanes)) {
    if (lanes == 1) return __builtin_amdgcn_update_dpp(0u, word, 0x101, 15, 15, true);
    if (lanes == 2) return __builtin_amdgcn_update_dpp(0u, word, 0x102, 15, 15, true);
    if (lanes == 4) return __builtin_amdgcn_update_dpp(0u, word, 0x104, 15, 15, true);
    if (lanes == 8) return __builtin_amdgcn_update_dpp(0u, word, 0x108, 15, 15, true);
  }
#endif
  return way == UP ? __shfl_up(word, lanes) : __shfl_down(word, lanes);
}
DEVICE void prefetch(const void*) {}
// Has a value computed here. AMD's compiler may otherwise put that off and spill its many inputs.
template <class T> DEVICE void compute_now(T& value) {
#if __has_builtin(__builtin_amdgcn_sched_barrier)
  if (!__builtin_constant_p(value)) asm volatile("" : "+v"(value));
#endif
}
// Ends a stretch that AMD's compiler schedules as one. If a stretch is short of registers anywhere,
// it waits for each of its loads before it issues the next.
DEVICE void schedule_apart() {
#if __has_builtin(__builtin_amdgcn_sched_barrier)
  __builtin_amdgcn_sched_barrier(0);
#endif
}
// A kernel's argument, whose fields are loaded again from here on. The compiler would otherwise load
// them at the start, with all that follows from them, and run out of registers.
template <class T> DEVICE const T& reread(const T& argument) {
  u32 zero = 0;
#if __has_builtin(__builtin_amdgcn_sched_barrier)
  asm volatile("" : "+s"(zero));
#endif
  return (&argument)[zero];
}
// The argument that starts at byte OFFSET of a kernel's arguments. AMD's compiler would copy a struct
// to scratch if it is used in more than a few hundred places.
template <int OFFSET, class T> DEVICE const T& argument_at(const T& argument) {
#if __has_builtin(__builtin_amdgcn_kernarg_segment_ptr)
  return *(const T*)((const u8*)__builtin_amdgcn_kernarg_segment_ptr() + OFFSET);
#else
  return argument;
#endif
}
// Has the enclosing `if` mask the lanes, and not choose between two results word by word.
DEVICE void keep_branch() { asm volatile(""); }
// i * stride, where i - own is a constant and every lane has the same stride. A lane's 64-bit
// product takes four slow instructions, so the compiler must not factor the sum.
DEVICE i64 strided(u32 i, u32 own, i64 stride) {
  i64 step = (i - own) * stride;
#if __has_builtin(__builtin_amdgcn_sched_barrier)
  if (!__builtin_constant_p(own) && __builtin_constant_p(i - own)) asm("" : "+s"(step));
#endif
  return own * stride + step;
}
// base + i, for a lane's `own` part of i that is under 4 GB. If the lanes share `base` and i - own
// is a constant, scalar registers hold their sum, and the address takes no vector instruction.
template <class T> DEVICE T* near(T* base, u32 i, u32 own) {
#if __has_builtin(__builtin_amdgcn_sched_barrier)
  if (!__builtin_constant_p(own) && __builtin_constant_p(i - own)) {
    i64 step = i32(i - own) * i64(sizeof(T));
    u32 bytes = own * sizeof(T);
    asm("" : "+s"(step));
    asm("" : "+v"(bytes));
    return (T*)((const u8*)base + step + bytes);
  }
#endif
  return base + i;
}
// CDNA computes on two floats at once, if they are a vector.
#define PACKED_FLOATS
typedef float FloatPair __attribute__((vector_size(8)));
DEVICE u64 wave_ballot(bool vote) { return __ballot(vote); }
// Moves a value on which the wave's lanes agree to a scalar register.
template <class T> DEVICE T same_in_wave(T value) {
#if __has_builtin(__builtin_amdgcn_sched_barrier)
  if constexpr (sizeof(T) == 4) value = __builtin_amdgcn_readfirstlane(value);
#endif
  return value;
}
// Orders the accesses of a wave's lanes to LDS. Every lane must reach it.
DEVICE void sync_wave() {
#if __has_builtin(__builtin_amdgcn_wave_barrier)
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
#else
  __ballot(true);
#endif
}
template <class T> DEVICE T load_scalar_once(const T* from) {
#if defined(__GFX11__) || defined(__GFX12__)
  return *from;  // the hint would also keep a solver's matrix out of the Infinity Cache
#else
  return __builtin_nontemporal_load(from);
#endif
}
DEVICE int leading_zeros(u64 nonzero) { return __builtin_clzll(nonzero); }
DEVICE int count_ones(u64 bits) { return __builtin_popcountll(bits); }
DEVICE double square_root(double x) { return __builtin_sqrt(x); }
template <class R> DEVICE R twice_minus(R a, R b) { return a * 2 - b; }
// A product that no later addition is fused with.
template <class R> DEVICE R opaque(R value) {
#if __has_builtin(__builtin_amdgcn_sched_barrier)
  asm("" : "+v"(value));
#endif
  return value;
}
DEVICE float rounded_product(float a, float b) { return opaque(a * b); }
DEVICE double rounded_product(double a, double b) { return opaque(a * b); }
DEVICE float unbranched_quotient(float a, float b) { return a / b; }
DEVICE float rough_reciprocal(float x) { return 1 / x; }
DEVICE float unbranched_root(float x) { return __builtin_sqrtf(x); }
typedef u32 u128 __attribute__((vector_size(16)));  // arrays of a struct would go to scratch
template <class T> DEVICE void store_word(T* to, T word) { *to = word; }

#else

constexpr bool IS_AMD = false, HAS_FLOAT_PAIRS = false;

// Caps the registers so that this many blocks fit on a multiprocessor.
#define KERNEL_WITH_RESIDENT(blocks) \
  extern "C" __global__ void __launch_bounds__(THREADS, blocks) KERNEL_NAME
#define KERNEL_WITH_WAVES(blocks, waves) KERNEL_WITH_RESIDENT(blocks)
DEVICE u32 shuffle_word(u32 word, int lanes, Shuffle way) {
  if (way == FROM_LANE) return __shfl_sync(~0u, word, lanes);
  return way == UP ? __shfl_up_sync(~0u, word, lanes) : __shfl_down_sync(~0u, word, lanes);
}
DEVICE void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}
template <class T> DEVICE void compute_now(T&) {}
DEVICE void schedule_apart() {}
template <class T> DEVICE const T& reread(const T& argument) {
  u32 zero = 0;
  asm volatile("" : "+r"(zero));
  return (&argument)[zero];
}
template <int OFFSET, class T> DEVICE const T& argument_at(const T& argument) { return argument; }
DEVICE void keep_branch() {}
DEVICE i64 strided(u32 i, u32, i64 stride) { return i * stride; }
template <class T> DEVICE T* near(T* base, u32 i, u32) { return base + i; }
DEVICE u64 wave_ballot(bool vote) { return __ballot_sync(~0u, vote); }
template <class T> DEVICE T same_in_wave(T value) { return value; }
DEVICE void sync_wave() { __syncwarp(); }
template <class T> DEVICE T load_scalar_once(const T* from) { return __ldcs(from); }
DEVICE int leading_zeros(u64 nonzero) { return __clzll(nonzero); }
DEVICE int count_ones(u64 bits) { return __popc(u32(bits)); }  // of a ballot
DEVICE double square_root(double x) { return sqrt(x); }
template <class R> DEVICE R twice_minus(R a, R b) { return fma(a, R(2), -b); }  // or it adds a to a
DEVICE float rounded_product(float a, float b) { return __fmul_rn(a, b); }
DEVICE double rounded_product(double a, double b) { return __dmul_rn(a, b); }
// CUDA's own have a slow path behind a branch. One step of Newton's rounds an estimate as well.
DEVICE float corrected(float estimate, float residual, float slope) {
  const float step = __fdividef(residual, slope);
  return fabsf(step) < fabsf(estimate) ? estimate + step : estimate;
}
DEVICE float unbranched_quotient(float a, float b) {
  float estimate;
  asm("div.full.ftz.f32 %0, %1, %2;" : "=f"(estimate) : "f"(a), "f"(b));
  return corrected(estimate, fmaf(-b, estimate, a), b);
}
DEVICE float rough_reciprocal(float x) { return __fdividef(1, x); }
DEVICE float unbranched_root(float x) {
  float estimate;
  asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(estimate) : "f"(x));
  return corrected(estimate, fmaf(-estimate, estimate, x), 2 * estimate);
}
typedef uint4 u128;
// NVRTC splits a plain store of 16 bytes that were gathered from LDS.
template <class T> DEVICE void store_word(T* to, T word) {
  if constexpr (sizeof(T) > 4) __stwb(to, word);
  else *to = word;
}

#endif

// A copy from memory to LDS that holds no register, so that any number can be in flight. Its result
// may be read after `await_copies` and a barrier.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
constexpr bool HAS_ASYNC_COPIES = true;
template <class T> DEVICE void copy_async(T* to, const T* from) {
  const u32 address = __cvta_generic_to_shared(to);
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(address), "l"(from), "n"(sizeof(T)));
}
DEVICE void await_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }
#else
constexpr bool HAS_ASYNC_COPIES = false;
template <class T> DEVICE void copy_async(T* to, const T* from) { *to = *from; }
DEVICE void await_copies() {}
#endif

// The block's LDS, as the kernel's own struct. It is dynamic because CUDA caps static LDS at 48 KB.
#ifdef ROCMINI_EMULATOR
DEVICE void* lds_start() { return emulator::machine->lds; }
#define LIBRARY(function) __builtin_##function
#else
#define LIBRARY(function) ::function
extern __shared__ __attribute__((aligned(16))) u8 dynamic_lds[];
DEVICE void* lds_start() { return dynamic_lds; }
#endif

template <class Type> DEVICE Type& lds_as() {
  static_assert(sizeof(Type) <= LDS_BYTES, "the kernel uses more LDS than its launch asks for");
  return *static_cast<Type*>(lds_start());
}

DEVICE i64 grid_thread(int threads) { return i64(blockIdx.x) * threads + threadIdx.x; }
DEVICE i64 grid_threads(int threads) { return i64(gridDim.x) * threads; }

template <class T> DEVICE T rounded_product(T a, T b) { return a * b; }
template <class T> CONSTEXPR T smaller(T a, T b) { return b < a ? b : a; }
template <class T> CONSTEXPR T larger(T a, T b) { return b > a ? b : a; }

// HIP's float2 multiplies elementwise, so complex numbers get a type of their own.
template <class R> struct alignas(2 * sizeof(R)) Complex {
  R re, im;

  Complex() = default;
  DEVICE Complex(R re, R im = 0) : re(re), im(im) {}
  template <class S> DEVICE explicit Complex(Complex<S> other) : re(other.re), im(other.im) {}

  friend DEVICE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend DEVICE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend DEVICE Complex operator*(Complex a, R b) { return {a.re * b, a.im * b}; }
  friend DEVICE Complex operator*(R a, Complex b) { return b * a; }
  friend DEVICE Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  friend DEVICE bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
};

template <class R> DEVICE Complex<R> twice_minus(Complex<R> a, Complex<R> b) {
  return {twice_minus(a.re, b.re), twice_minus(a.im, b.im)};
}
template <class R> DEVICE Complex<R> conjugate(Complex<R> z) { return {z.re, -z.im}; }
template <class R> DEVICE R conjugate(R x) { return x; }
template <class R> DEVICE Complex<R> times_minus_i(Complex<R> z) { return {z.im, -z.re}; }
template <class R> DEVICE Complex<R> scale_parts(Complex<R> z, R of_re, R of_im) {
  return {of_re * z.re, of_im * z.im};
}
template <class R> DEVICE void compute_now(Complex<R>& z) { compute_now(z.re), compute_now(z.im); }

#ifdef PACKED_FLOATS
// Swapping a pair's halves is free, and a factor of 1 or -1 joins the next addition.
template <> struct alignas(8) Complex<float> {
  union {
    FloatPair pair;
    struct { float re, im; };
  };

  Complex() = default;
  DEVICE Complex(FloatPair pair) : pair(pair) {}
  DEVICE Complex(float re, float im = 0) : pair{re, im} {}
  template <class S> DEVICE explicit Complex(Complex<S> other) : Complex(other.re, other.im) {}

  DEVICE FloatPair swapped() const { return FloatPair{pair[1], pair[0]}; }

  friend DEVICE Complex operator+(Complex a, Complex b) { return a.pair + b.pair; }
  friend DEVICE Complex operator-(Complex a, Complex b) { return a.pair - b.pair; }
  friend DEVICE Complex operator*(Complex a, float b) { return a.pair * b; }
  friend DEVICE Complex operator*(float a, Complex b) { return b * a; }
  friend DEVICE Complex operator*(Complex a, Complex b) {
    return a.pair * b.pair[0] + a.swapped() * (FloatPair{-1, 1} * b.pair[1]);
  }
  friend DEVICE bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
};

DEVICE Complex<float> scale_parts(Complex<float> z, float of_re, float of_im) {
  return z.pair * FloatPair{of_re, of_im};
}
DEVICE Complex<float> twice_minus(Complex<float> a, Complex<float> b) { return a * 2.f - b; }
DEVICE Complex<float> conjugate(Complex<float> z) { return scale_parts(z, 1, -1); }
DEVICE Complex<float> times_minus_i(Complex<float> z) { return z.swapped() * FloatPair{1, -1}; }
DEVICE void compute_now(Complex<float>& z) {
  const float re = z.pair[0], im = z.pair[1];
  if (!__builtin_constant_p(re) || !__builtin_constant_p(im)) compute_now(z.pair);
}
#endif

// N items that move in one access.
template <class T, int N> struct alignas(N * sizeof(T)) Pack {
  T item[N];
};

// Data moves as integers, because CuPy flushes denormal floats.
template <int BYTES> struct WordOf;
template <> struct WordOf<1> { using Type = u8; };
template <> struct WordOf<2> { using Type = u16; };
template <> struct WordOf<4> { using Type = u32; };
template <> struct WordOf<8> { using Type = u64; };
template <> struct WordOf<16> { using Type = u128; };
template <int BYTES> using Word = typename WordOf<BYTES>::Type;

template <class To, class From> DEVICE To same_bits(From from) {
  union Both {
    DEVICE Both() : to() {}
    From from;
    To to;
  } both;
  both.from = from;
  return both.to;
}

// base[i], if its distance in bytes fits i's unsigned type. AMD adds 32 bits to an address for free.
template <class T, class Offset> DEVICE T item_at(const T* base, Offset i) {
  return *reinterpret_cast<const T*>(reinterpret_cast<const u8*>(base) + Offset(i * sizeof(T)));
}

// A load of data that is read once, which should not push anything else out of the caches.
template <class T> DEVICE T load_once(const T* from) {
  if constexpr (sizeof(T) > 8) return *from;
  else return same_bits<T>(load_scalar_once(reinterpret_cast<const Word<sizeof(T)>*>(from)));
}

// Every lane of the wave must reach a shuffle or a ballot.
template <class T> DEVICE T shuffle(T value, int lanes, Shuffle way) {
  auto words = same_bits<Pack<u32, (sizeof(T) + 3) / 4>>(value);
  UNROLL for (u32& word : words.item) word = shuffle_word(word, lanes, way);
  return same_bits<T>(words);
}
template <class T> DEVICE T shuffle_up(T value, int lanes) { return shuffle(value, lanes, UP); }
// A step of a reduction: only the lower half of each group of 2 * `lanes` gets a defined result.
template <class T> DEVICE T shuffle_down(T value, int lanes) {
  return shuffle(value, lanes, DOWN);
}
template <class T> DEVICE T shuffle_from(T value, int lane) {
  return shuffle(value, lane, FROM_LANE);
}

// The sum over each group of `lanes` neighbours, a power of two, in the group's first lane.
template <class T> DEVICE T sum_lanes(T value, int lanes) {
  for (int step = lanes / 2; step > 0; step /= 2) value = value + shuffle_down(value, step);
  return value;
}
