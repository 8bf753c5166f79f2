// HIP's streams and events. Work is done when it is submitted, so there is nothing to wait for.
#include <chrono>

#include "status.h"

namespace {

using Clock = std::chrono::steady_clock;

struct Stream {
  unsigned flags;
  int priority;
};

struct Event {
  bool is_timed, is_recorded;
  Clock::time_point time;
};

// The handles 0 to 2 are the built-in streams.
Stream described(Stream* stream) {
  return reinterpret_cast<size_t>(stream) > 2 ? *stream : Stream{};
}

}  // namespace

extern "C" {

int hipDeviceSynchronize() { return observe("hipDeviceSynchronize"), pending_failure(); }

int hipStreamCreateWithPriority(Stream** out, unsigned flags, int priority) {
  return give(out, new Stream{flags, priority});
}
int hipStreamCreateWithFlags(Stream** out, unsigned flags) {
  return give(out, new Stream{flags, 0});
}
int hipStreamCreate(Stream** out) { return give(out, new Stream{}); }
int hipStreamDestroy(Stream* stream) { return delete stream, OK; }
int hipStreamGetFlags(Stream* stream, unsigned* out) { return give(out, described(stream).flags); }
int hipStreamGetPriority(Stream* stream, int* out) { return give(out, described(stream).priority); }
int hipGetStreamDeviceId(Stream*) { return 0; }
int hipStreamIsCapturing(Stream*, int* out) { return give(out, 0); }
int hipStreamQuery(Stream*) { return observe("hipStreamQuery"), OK; }
int hipStreamSynchronize(Stream*) { return observe("hipStreamSynchronize"), pending_failure(); }
int hipStreamWaitEvent(Stream*, Event*) { return observe("hipStreamWaitEvent"), OK; }
int hipLaunchHostFunc(Stream*, void (*call)(void*), void* data) { return call(data), OK; }

int hipStreamAddCallback(Stream* stream, void (*call)(Stream*, int, void*), void* data) {
  return call(stream, OK, data), OK;
}

int hipEventCreateWithFlags(Event** out, unsigned flags) {
  constexpr unsigned DISABLE_TIMING = 2;
  return give(out, new Event{!(flags & DISABLE_TIMING), false, {}});
}
int hipEventCreate(Event** out) { return hipEventCreateWithFlags(out, 0); }
int hipEventDestroy(Event* event) { return delete event, OK; }
int hipEventQuery(Event*) { return OK; }
int hipEventSynchronize(Event*) { return pending_failure(); }

int hipEventRecord(Event* event) {
  observe("hipEventRecord");
  event->is_recorded = true;
  return give(&event->time, Clock::now());
}

int hipEventElapsedTime(float* out, Event* start, Event* stop) {
  if (!(start->is_timed && start->is_recorded && stop->is_timed && stop->is_recorded))
    return INVALID_HANDLE;
  return give(out, std::chrono::duration<float, std::milli>(stop->time - start->time).count());
}

}  // extern "C"
