// HIP's errors, modules and launches. Whatever needs a code object is passed on to device.py.
#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "status.h"

namespace {

struct Dim3 {
  unsigned x, y, z;
};

struct Configuration {
  Dim3 grid, block;
  size_t lds_bytes;
  void* stream;
};

// What a library registers for its precompiled kernels, as it is loaded.
struct FatBinary {
  unsigned magic, version;
  void* bundle;
};
struct Precompiled {
  void* bundle;
  const char* name;
};

auto& precompiled = *new std::map<const void*, Precompiled>;
std::atomic<int> pending;
thread_local Configuration pushed;

std::mutex explanation_lock;
int explained_status;
std::string explanation;

}  // namespace

int pending_failure() { return pending.exchange(OK); }

extern "C" {
void (*amdsim_observer)(const char* call);
}
void observe(const char* call) {
  if (amdsim_observer) amdsim_observer(call);
}

extern "C" {

int amdsim_fail(int status, const char* message) {
  const std::lock_guard guard(explanation_lock);
  explanation = message;
  return explained_status = status;
}

const char* hipGetErrorName(int status) {
  switch (status) {
    case 0:
      return "hipSuccess";
    case 1:
      return "hipErrorInvalidValue";
    case 2:
      return "hipErrorOutOfMemory";
    case 9:
      return "hipErrorInvalidConfiguration";
    case 101:
      return "hipErrorInvalidDevice";
    case 400:
      return "hipErrorInvalidHandle";
    case 500:
      return "hipErrorNotFound";
    case 719:
      return "hipErrorLaunchFailure";
    case 801:
      return "hipErrorNotSupported";
    default:
      return "hipErrorUnknown";
  }
}

const char* hipGetErrorString(int status) {
  thread_local std::string text;
  const std::lock_guard guard(explanation_lock);
  text = status == explained_status ? explanation : "reported by amdsim";
  explained_status = OK;
  return text.c_str();
}

int hipGetLastError() { return pending_failure(); }
int hipPeekAtLastError() { return pending; }

int hipRuntimeGetVersion(int* out) { return give(out, 70000000); }
int hipDriverGetVersion(int* out) { return give(out, 70000000); }
int hipGetDeviceCount(int* out) { return give(out, 1); }
int hipGetDevice(int* out) { return give(out, 0); }
int hipSetDevice(int device) { return device == 0 ? OK : INVALID_DEVICE; }
int hipFuncSetAttribute() { return OK; }

#define PASS_ON(name, parameters, arguments) \
  int(*amdsim_##name) parameters;            \
  int name parameters { return amdsim_##name arguments; }

PASS_ON(hipGetDevicePropertiesR0600, (void* out, int device), (out, device))
PASS_ON(hipDeviceGetAttribute, (int* out, int which), (out, which))
PASS_ON(hipModuleLoadData, (void* out, void* image), (out, image))
PASS_ON(hipModuleGetFunction, (void* out, void* module, char* name), (out, module, name))
PASS_ON(hipModuleGetGlobal, (void* out, void* size, void* module, char* name),
        (out, size, module, name))
PASS_ON(hipFuncGetAttribute, (int* out, int which, void* function), (out, which, function))

int (*amdsim_hipModuleUnload)(void* module);  // null once Python is exiting
int hipModuleUnload(void* module) {
  return amdsim_hipModuleUnload ? amdsim_hipModuleUnload(module) : OK;
}

int (*amdsim_launch)(void* function, unsigned* shape, unsigned lds_bytes, void** arguments,
                     void** extra);
int (*amdsim_launch_precompiled)(void* bundle, const char* name, unsigned* shape,
                                 unsigned lds_bytes, void** arguments);

int hipModuleLaunchKernel(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z, unsigned lds_bytes,
                          void* /* stream */, void** arguments, void** extra) {
  if (const int status = pending_failure()) return status;
  unsigned shape[] = {grid_x, grid_y, grid_z, block_x, block_y, block_z};
  return amdsim_launch(function, shape, lds_bytes, arguments, extra);
}

// What `kernel<<<...>>>()` is compiled to.

void* __hipRegisterFatBinary(FatBinary* binary) { return binary->bundle; }

void __hipRegisterFunction(void* bundle, const void* stub, char*, const char* name) {
  precompiled[stub] = {bundle, name};
}

int __hipPushCallConfiguration(Dim3 grid, Dim3 block, size_t lds_bytes, void* stream) {
  return give(&pushed, {grid, block, lds_bytes, stream});
}

int __hipPopCallConfiguration(Dim3* grid, Dim3* block, size_t* lds_bytes, void** stream) {
  *grid = pushed.grid, *block = pushed.block, *lds_bytes = pushed.lds_bytes;
  return give(stream, pushed.stream);
}

int hipLaunchKernel(const void* stub, Dim3 grid, Dim3 block, void** arguments, size_t lds_bytes) {
  const auto [bundle, name] = precompiled.at(stub);
  unsigned shape[] = {grid.x, grid.y, grid.z, block.x, block.y, block.z};
  const int status = amdsim_launch_precompiled(bundle, name, shape, lds_bytes, arguments);
  if (status) pending = status;
  return status;
}

}  // extern "C"
