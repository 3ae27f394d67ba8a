"""Quicker kernels than PyTorch's default ones on a CPU (docs/speed.md). Inference only."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_GELU_SCALE = 2 * math.sqrt(2 / math.pi)
# Below these, rounding takes longer than it saves.
INT16_MIN_ROWS, INT16_MIN_WIDTH = 64, 256


class FastKernels(TorchFunctionMode):
    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is nn.functional.linear and len(args) == 3 and _are_frozen_floats(args):
            return _choose_linear(*args)(*args)
        if func is nn.functional.gelu and kwargs == {"approximate": "tanh"} and _are_frozen_floats(args):
            return _tanh_gelu(*args)
        return func(*args, **(kwargs or {}))


def fast_kernels(device: torch.device) -> AbstractContextManager[Any]:
    is_plain = device.type != "cpu" or torch.is_autocast_enabled("cpu") or torch.compiler.is_compiling()
    return nullcontext() if is_plain else FastKernels()


def _are_frozen_floats(tensors: tuple[Tensor | None, ...]) -> bool:
    return all(
        one.dtype == torch.float32 and not (one.requires_grad and torch.is_grad_enabled())
        for one in tensors
        if one is not None
    )


def _choose_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Callable[..., Tensor]:
    instructions = torch.backends.cpu.get_cpu_capability()
    if instructions == "AVX512" and torch.backends.mkldnn.is_available():
        return _onednn_linear
    is_large = x.shape[:-1].numel() >= INT16_MIN_ROWS and min(weight.shape) >= INT16_MIN_WIDTH
    if instructions == "AVX2" and is_large and bias is not None and (int16 := _load_int16()) and int16.fits(weight):
        return int16.linear
    return nn.functional.linear


@cache
def _load_int16() -> Any:
    """By name, so that a checkpoint's copy of this code needs neither that file nor Numba."""
    try:
        return import_module(".int16_linear", __package__)
    except (ImportError, RuntimeError):  # The second: Numba found no folder that it may write its cache to.
        return None


def _onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x.contiguous(), weight, bias, "none", [], "")


def _tanh_gelu(x: Tensor) -> Tensor:
    """(1 + tanh z) / 2 is the sigmoid of 2z, which takes a third of the time."""
    return torch.addcmul(x.new_tensor(_GELU_SCALE), x, x, value=0.044715 * _GELU_SCALE).mul_(x).sigmoid_().mul_(x)
