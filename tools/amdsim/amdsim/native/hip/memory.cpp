// HIP's memory functions. Device memory is host memory, and every call is synchronous.
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "allocations.h"
#include "status.h"

namespace {

enum MemoryType { UNREGISTERED, HOST, DEVICE };

struct Allocation {
  size_t size;
  MemoryType type;
};

struct PointerAttributes {
  int type, device;
  void *on_device, *on_host;
  int is_managed, flags;
};

constexpr size_t MEMORY_BYTES = size_t(8) << 30, ALIGNMENT = 512;
constexpr size_t GAP = 512;  // so that a short overrun cannot land in the next allocation

std::mutex lock;
auto& allocations = *new std::map<uint64_t, Allocation>;  // outlives every late hipFree
size_t allocated_bytes;

int allocate(void** out, size_t size, MemoryType type) {
  const std::lock_guard guard(lock);
  *out = nullptr;
  if (size == 0) return OK;
  if (size > MEMORY_BYTES - allocated_bytes || posix_memalign(out, ALIGNMENT, size + GAP))
    return OUT_OF_MEMORY;
  memset(*out, 0xff, size);  // reads as NaN or -1
  allocations[uint64_t(*out)] = {size, type};
  allocated_bytes += size;
  return OK;
}

int release(void* pointer) {
  const std::lock_guard guard(lock);
  const auto found = allocations.find(uint64_t(pointer));
  if (found == allocations.end()) return pointer ? INVALID_VALUE : OK;
  allocated_bytes -= found->second.size;
  allocations.erase(found);
  free(pointer);
  return OK;
}

std::pair<Span, MemoryType> find(uint64_t address) {
  const std::lock_guard guard(lock);
  const auto next = allocations.upper_bound(address);
  if (next == allocations.begin()) return {};
  const auto& [start, allocation] = *std::prev(next);
  if (address - start >= allocation.size) return {};
  return {{start, start + allocation.size}, allocation.type};
}

// Memory that HIP did not allocate is the host's, of which it knows no bounds.
bool overruns(const void* start, size_t size) {
  const Span span = find(uint64_t(start)).first;
  return span.end && size > span.end - uint64_t(start);
}

}  // namespace

Span find_allocation(uint64_t address) { return find(address).first; }

extern "C" {

int hipMalloc(void** out, size_t size) { return allocate(out, size, DEVICE); }
int hipMallocAsync(void** out, size_t size) { return allocate(out, size, DEVICE); }
int hipHostMalloc(void** out, size_t size) { return allocate(out, size, HOST); }
int hipFree(void* pointer) { return release(pointer); }
int hipFreeAsync(void* pointer) { return release(pointer); }
int hipHostFree(void* pointer) { return release(pointer); }

int hipMemGetInfo(size_t* available, size_t* total) {
  const std::lock_guard guard(lock);
  *available = MEMORY_BYTES - allocated_bytes;
  return give(total, MEMORY_BYTES);
}

int hipPointerGetAttributes(PointerAttributes* out, void* pointer) {
  const MemoryType type = find(uint64_t(pointer)).second;
  return give(out, {type, 0, type ? pointer : nullptr, type == HOST ? pointer : nullptr, 0, 0});
}

// These leave out their last parameters, the direction and the stream, which do not matter here.

int hipMemcpy(void* to, const void* from, size_t size) {
  observe("hipMemcpy");
  if (overruns(to, size) || overruns(from, size)) return INVALID_VALUE;
  memmove(to, from, size);
  return pending_failure();
}
int hipMemcpyAsync(void*, const void*, size_t) __attribute__((alias("hipMemcpy")));
int hipMemcpyWithStream(void*, const void*, size_t) __attribute__((alias("hipMemcpy")));

int hipMemcpy2D(char* to, size_t to_pitch, char* from, size_t from_pitch, size_t width,
                size_t rows) {
  observe("hipMemcpy2D");
  for (size_t row = 0; row < rows; row++)
    memmove(to + row * to_pitch, from + row * from_pitch, width);
  return pending_failure();
}
int hipMemcpy2DAsync(char*, size_t, char*, size_t, size_t, size_t)
    __attribute__((alias("hipMemcpy2D")));

int hipMemset(void* to, int value, size_t size) {
  observe("hipMemset");
  if (overruns(to, size)) return INVALID_VALUE;
  memset(to, value, size);
  return OK;
}
int hipMemsetAsync(void*, int, size_t) __attribute__((alias("hipMemset")));

}  // extern "C"
