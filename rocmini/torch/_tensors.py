"""Lets rocmini's kernels work on tensors, on PyTorch's stream and in memory from its allocator."""

import contextlib
import functools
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
    if torch.jit.is_tracing():
        raise RuntimeError("rocmini.torch cannot be traced by torch.jit; use torch.compile")
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor; got {type(value).__name__}")
    if value.layout != torch.strided:
        raise TypeError(f"{name} must be a dense tensor; got {value.layout}")
    if device is not None and value.device != device:
        raise ValueError(f"{owner} is on {device} but {name} is on {value.device}")


def stream_of(tensor: Tensor) -> int:
    return torch._C._cuda_getCurrentRawStream(tensor.get_device()) if tensor.is_cuda else 0


def _allocate(device: torch.device, also_on: int | None, size: int) -> tuple[int, Tensor]:
    memory = torch.empty(size, dtype=torch.uint8, device=device)
    if also_on is not None:  # it may become a table of the caller's matrix, and be used there
        external = also_on and torch.cuda.ExternalStream(also_on, device)
        memory.record_stream(external if also_on else torch.cuda.default_stream(device))
    return memory.data_ptr(), memory


def working_on(tensor: Tensor, home: Any = None) -> contextlib.AbstractContextManager[Backend]:
    """`home` is CuPy's stream, if the work also uses a plan or a matrix of the caller's."""
    if tensor.is_cpu:
        return contextlib.nullcontext(dispatch.state.host)
    if not tensor.is_cuda:
        raise ValueError(f"rocmini cannot compute on the device {tensor.device}")
    if (stream := stream_of(tensor)) and torch.cuda.is_current_stream_capturing():
        raise RuntimeError("rocmini.torch cannot be captured in a CUDA or HIP graph")
    home = None if home is None or home.ptr == stream else home
    allocate = functools.partial(_allocate, tensor.device, None if home is None else home.ptr)
    backend = dispatch.gpu(tensor.get_device(), dispatch.overrides)
    return dispatch.gpu_module().as_guest(backend, stream, allocate, home)


def view(backend: Backend, tensor: Tensor) -> Array:
    """The tensor's memory as an array, for use inside `working_on`."""
    return backend.xp.from_dlpack(to_dlpack(tensor)) if tensor.is_cuda else tensor.detach().numpy()
