"""Work on another library's stream and in its memory, with CuPy standing in for that library."""

import gc
import weakref

import numpy as np

import rocmini
from rocmini.runtime.dispatch import default_backend, gpu_module


def test_work_uses_the_given_stream_and_memory(cupy):
    class Block:
        def __init__(self, size):
            self.memory = cupy.cuda.Memory(size)
            blocks.add(self)

    def allocate(size):
        block = Block(size)
        return block.memory.ptr, block

    blocks, home = weakref.WeakSet(), cupy.cuda.get_current_stream()
    x, allocator = cupy.ones(8, "F"), cupy.cuda.get_allocator()
    stream = cupy.cuda.Stream(non_blocking=True)
    with gpu_module().as_guest(default_backend(), stream.ptr, allocate, home):
        assert cupy.cuda.get_current_stream().ptr == stream.ptr
        y = rocmini.fft.fft(x)
    assert cupy.cuda.get_current_stream() is home and cupy.cuda.get_allocator() == allocator
    assert y.data.ptr in [block.memory.ptr for block in blocks]
    assert np.array_equal(y.get(), 8 * np.eye(8)[0])
    del y
    gc.collect()
    assert not blocks
