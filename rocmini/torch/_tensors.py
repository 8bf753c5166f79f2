"""Lets rocmini's kernels work on tensors, on PyTorch's stream and in memory from its allocator."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from rocmini.runtime import dispatch
from rocmini.runtime.executor import Array, Backend


def device_of(backend: Any) -> torch.device:
    return torch.device("cuda", backend.device) if backend.on_gpu else torch.device("cpu")


def check_tensor(name: str, value: Any, owner: str, device: torch.device | None) -> None:
    """`device` is that of the argument `owner`, if there is one."""
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor; got {type(value).__name__}")
    if value.layout != torch.strided:
        raise TypeError(f"{name} must be a dense tensor; got {value.layout}")
    if device is not None and value.device != device:
        raise ValueError(f"{owner} is on {device} but {name} is on {value.device}")


def stream_of(tensor: Tensor) -> int:
    return torch.cuda.current_stream(tensor.device).cuda_stream if tensor.is_cuda else 0


def _allocate(device: torch.device, size: int) -> tuple[int, Any]:
    storage = torch.UntypedStorage(size, device=device)
    return storage.data_ptr(), storage


@contextlib.contextmanager
def working_on(tensor: Tensor, home: Any = None) -> Iterator[Backend]:
    """`home` is CuPy's stream, if the work also uses a plan or a matrix of the caller's."""
    if tensor.is_cpu:
        yield dispatch.state.host
        return
    if not tensor.is_cuda:
        raise ValueError(f"rocmini cannot compute on the device {tensor.device}")
    if torch.cuda.is_current_stream_capturing():
        raise RuntimeError("rocmini.torch cannot be captured in a CUDA or HIP graph")
    backend = dispatch.gpu(index := tensor.device.index, dispatch.overrides)
    allocate = functools.partial(_allocate, tensor.device)
    with dispatch.gpu_module().as_guest(index, stream_of(tensor), allocate, home):
        yield backend


def view(backend: Backend, tensor: Tensor) -> Array:
    """The tensor's memory as an array, for use inside `working_on`."""
    return backend.xp.from_dlpack(to_dlpack(tensor)) if tensor.is_cuda else tensor.detach().numpy()
