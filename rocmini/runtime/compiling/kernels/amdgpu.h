// The part of HIP's device language that the kernels use, on clang's builtins. hiprtc's own header
// takes a third of a second to parse, which is several times as long as most kernels take.

#define __HIPCC_RTC__ 1
#define __global__ __attribute__((global))
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))

extern "C" __device__ __attribute__((const)) __SIZE_TYPE__ __ockl_get_local_id(unsigned),
    __ockl_get_group_id(unsigned), __ockl_get_num_groups(unsigned);

namespace amdgpu {

struct Index {
  unsigned x;
};

#if defined(__GFX8__) || defined(__GFX9__)
constexpr int LANES = 64;
#else
constexpr int LANES = 32;
#endif

__device__ inline int lane() {
  const unsigned in_low_half = __builtin_amdgcn_mbcnt_lo(~0u, 0);
  return LANES == 32 ? in_low_half : __builtin_amdgcn_mbcnt_hi(~0u, in_low_half);
}

__device__ inline unsigned from_lane(unsigned word, int lane) {
  return __builtin_amdgcn_ds_bpermute(lane << 2, word);
}

}  // namespace amdgpu

#define threadIdx (amdgpu::Index{unsigned(__ockl_get_local_id(0))})
#define blockIdx (amdgpu::Index{unsigned(__ockl_get_group_id(0))})
#define gridDim (amdgpu::Index{unsigned(__ockl_get_num_groups(0))})

__device__ inline void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__device__ inline void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }

__device__ inline unsigned long long __ballot(bool vote) { return __builtin_amdgcn_ballot_w64(vote); }

__device__ inline unsigned __shfl(unsigned word, int lane) {
  return amdgpu::from_lane(word, (lane & (amdgpu::LANES - 1)) + (amdgpu::lane() & -amdgpu::LANES));
}

// A lane that has no such neighbour keeps its own word.
__device__ inline unsigned __shfl_up(unsigned word, unsigned lanes) {
  const int own = amdgpu::lane(), other = own - lanes;
  return amdgpu::from_lane(word, other < (own & -amdgpu::LANES) ? own : other);
}

__device__ inline unsigned __shfl_down(unsigned word, unsigned lanes) {
  const int own = amdgpu::lane(), reached = (own & (amdgpu::LANES - 1)) + lanes;
  return amdgpu::from_lane(word, reached >= amdgpu::LANES ? own : int(own + lanes));
}

template <class T> __device__ inline T atomicAdd(T* to, decltype(T()) more) {
#if __has_extension(clang_atomic_attributes)
  // Or clang would add floats with instructions that are lost on managed and pinned memory.
  [[clang::atomic(fine_grained_memory, remote_memory)]]
#endif
  { return __hip_atomic_fetch_add(to, more, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); }
}

__device__ inline int atomicMin(int* to, int value) {
  return __hip_atomic_fetch_min(to, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

__device__ inline unsigned atomicCAS(unsigned* to, unsigned expected, unsigned value) {
  __hip_atomic_compare_exchange_strong(to, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                       __HIP_MEMORY_SCOPE_AGENT);
  return expected;
}

template <class T> __device__ inline T max(T a, T b) { return a > b ? a : b; }

__device__ inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}

// The math functions are those of ROCm's device library, which hiprtc links in.
#define FROM_OCML(name, parameters, ...)                                                     \
  extern "C" __device__ float __ocml_##name##_f32 parameters(float);                         \
  extern "C" __device__ double __ocml_##name##_f64 parameters(double);                       \
  __device__ __forceinline__ float name##f parameters(float) {                               \
    return __ocml_##name##_f32(__VA_ARGS__);                                                 \
  }                                                                                          \
  __device__ __forceinline__ double name parameters(double) { return __ocml_##name##_f64(__VA_ARGS__); }
#define ONE(T) (T x)
#define TWO(T) (T x, T y)
#define THREE(T) (T x, T y, T z)
#define OF_ONE(name) FROM_OCML(name, ONE, x)
OF_ONE(fabs) OF_ONE(floor) OF_ONE(ceil) OF_ONE(rint) OF_ONE(trunc)
__device__ __forceinline__ float sqrtf(float x) { return __builtin_sqrtf(x); }
OF_ONE(exp) OF_ONE(exp2) OF_ONE(expm1) OF_ONE(log) OF_ONE(log2) OF_ONE(log10) OF_ONE(log1p)
OF_ONE(sin) OF_ONE(cos) OF_ONE(tan) OF_ONE(asin) OF_ONE(acos) OF_ONE(atan)
OF_ONE(sinh) OF_ONE(cosh) OF_ONE(tanh) OF_ONE(asinh) OF_ONE(acosh) OF_ONE(atanh)
FROM_OCML(atan2, TWO, x, y) FROM_OCML(pow, TWO, x, y) FROM_OCML(copysign, TWO, x, y)
FROM_OCML(hypot, TWO, x, y) FROM_OCML(fmin, TWO, x, y) FROM_OCML(fmax, TWO, x, y)
FROM_OCML(fma, THREE, x, y, z)
#undef OF_ONE
#undef THREE
#undef TWO
#undef ONE
#undef FROM_OCML
