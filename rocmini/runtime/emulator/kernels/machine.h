// What the emulator's scheduler shares with a kernel compiled for the CPU.

namespace emulator {

struct Index {
  unsigned x;
};

struct Machine {
  Index thread, block, blocks;
  unsigned wave;
  void* lds;
  void (*barrier)();
  // Waits for the whole wave, then returns every lane's word.
  const unsigned* (*meet)(unsigned word);
};

typedef void Entry(Machine*, void** arguments);

}  // namespace emulator
