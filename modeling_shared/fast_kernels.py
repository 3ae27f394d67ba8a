"""Quicker kernels than PyTorch's default ones (docs/speed.md)."""

import logging
import math
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

logger = logging.getLogger(__name__)

# Below these, rounding to int16 takes longer than it saves.
MIN_ROWS, MIN_WIDTH = 64, 256
_GELU_SCALE = 2 * math.sqrt(2 / math.pi)
# Numba ends a forked process that uses the threads of its parent.
_UNFORKED_PROCESS = os.getpid()


class FastKernels(TorchFunctionMode):
    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is nn.functional.linear and len(args) == 3 and _is_plain_inference(args):
            return _choose_linear(*args)(*args)
        if func is nn.functional.gelu and kwargs == {"approximate": "tanh"} and _is_plain_inference(args):
            return (kernels.tanh_gelu if (kernels := _avx2_kernels_for(*args)) else _tanh_gelu)(*args)
        return func(*args, **(kwargs or {}))


def fast_kernels(device: torch.device) -> AbstractContextManager[Any]:
    if device.type == "cuda":
        return _without_cudnn_attention()
    return FastKernels() if device.type == "cpu" and not torch.is_autocast_enabled("cpu") else nullcontext()


@contextmanager
def _without_cudnn_attention() -> Iterator[None]:
    """It takes 45 ms to plan for each new length of text."""
    was_enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        if was_enabled:  # Only ever back on, so that calls from several threads cannot leave it off.
            torch.backends.cuda.enable_cudnn_sdp(True)


def _is_plain_inference(tensors: tuple[Tensor | None, ...]) -> bool:
    """Autograd, the compiler and the tracer cannot see into these kernels."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing():
        return False
    given = [one for one in tensors if one is not None]
    return all(one.dtype == torch.float32 and not (one.requires_grad and torch.is_grad_enabled()) for one in given)


def _choose_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Callable[..., Tensor]:
    if torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available():
        return _onednn_linear
    if bias is not None and len(weight) >= MIN_WIDTH and (kernels := _avx2_kernels_for(x)) and kernels.fits(weight):
        return kernels.int16_linear
    return nn.functional.linear


def _avx2_kernels_for(x: Tensor) -> Any:
    is_large = x.shape[:-1].numel() >= MIN_ROWS and x.shape[-1] >= MIN_WIDTH
    is_possible = torch.backends.cpu.get_cpu_capability() == "AVX2" and os.getpid() == _UNFORKED_PROCESS
    return _load_avx2_kernels() if is_large and is_possible else None


@cache
def _load_avx2_kernels() -> Any:
    try:
        kernels = import_module(".avx2_kernels", __package__)
        kernels.start()
    except ModuleNotFoundError:  # A checkpoint's copy of this code has no such file, so that it needs no Numba.
        return None
    except Exception as error:  # Numba raises many types when its cache is damaged or cannot be written.
        logger.warning("warning: encoding is slower, as Numba failed (try setting NUMBA_CACHE_DIR): %r", error)
        return None
    return kernels


def _onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x.contiguous(), weight, bias, "none", [], "")


def _tanh_gelu(x: Tensor) -> Tensor:
    """(1 + tanh z) / 2 is the sigmoid of 2z, which takes a third of the time."""
    return torch.addcmul(x.new_tensor(_GELU_SCALE), x, x, value=0.044715 * _GELU_SCALE).mul_(x).sigmoid_().mul_(x)
