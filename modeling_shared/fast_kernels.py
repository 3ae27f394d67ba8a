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

# Below these, rounding takes longer than it saves.
INT16_MIN_ROWS, INT16_MIN_WIDTH = 64, 256
_GELU_SCALE = 2 * math.sqrt(2 / math.pi)
# Numba ends a forked process that uses the threads of its parent.
_UNFORKED_PROCESS = os.getpid()


class FastKernels(TorchFunctionMode):
    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is nn.functional.linear and len(args) == 3 and _is_plain_inference(args):
            return _choose_linear(*args)(*args)
        if func is nn.functional.gelu and kwargs == {"approximate": "tanh"} and _is_plain_inference(args):
            return _tanh_gelu(*args)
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
    instructions = torch.backends.cpu.get_cpu_capability()
    if instructions == "AVX512" and torch.backends.mkldnn.is_available():
        return _onednn_linear
    is_worth_it = x.shape[:-1].numel() >= INT16_MIN_ROWS and min(weight.shape) >= INT16_MIN_WIDTH
    is_possible = instructions == "AVX2" and bias is not None and os.getpid() == _UNFORKED_PROCESS
    if is_worth_it and is_possible and (int16 := _load_int16()) and int16.fits(weight):
        return int16.linear
    return nn.functional.linear


@cache
def _load_int16() -> Any:
    try:
        int16 = import_module(".int16_linear", __package__)
        int16.start()
    except ModuleNotFoundError:  # A checkpoint's copy of this code has no such file, so that it needs no Numba.
        return None
    except Exception as error:  # Numba raises many types when its cache is damaged or cannot be written.
        logger.warning("warning: encoding is slower, as Numba failed (try setting NUMBA_CACHE_DIR): %r", error)
        return None
    return int16


def _onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x.contiguous(), weight, bias, "none", [], "")


def _tanh_gelu(x: Tensor) -> Tensor:
    """(1 + tanh z) / 2 is the sigmoid of 2z, which takes a third of the time."""
    return torch.addcmul(x.new_tensor(_GELU_SCALE), x, x, value=0.044715 * _GELU_SCALE).mul_(x).sigmoid_().mul_(x)
