#pragma once

enum Status {
  OK = 0,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  INVALID_DEVICE = 101,
  INVALID_HANDLE = 400
};

template <class T>
int give(T* out, T value) {
  *out = value;
  return OK;
}

// The failure of a precompiled kernel, whose status its caller may ignore. As after a fault on a
// real device, the next copy or synchronization reports it.
int pending_failure();

// Tells device.py of a copy, a fill, a wait or an event, if anything observes them.
void observe(const char* call);
