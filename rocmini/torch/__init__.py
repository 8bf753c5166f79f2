"""Non-uniform FFTs, sparse products and solves as PyTorch operators, with their gradients."""

import importlib.util

if importlib.util.find_spec("torch") is None:
    raise ModuleNotFoundError("rocmini.torch needs PyTorch; install a build for your GPU first")

from ._plans import cache_clear
from .matrices import matmul, solve
from .transforms import nufft, nufft_adjoint

__all__ = ["cache_clear", "matmul", "nufft", "nufft_adjoint", "solve"]
