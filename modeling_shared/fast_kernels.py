"""The same fp32 arithmetic by quicker kernels than PyTorch's default ones on a CPU (docs/speed.md). Inference only."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_GELU_SCALE = 2 * math.sqrt(2 / math.pi)


class FastKernels(TorchFunctionMode):
    def __init__(self, use_onednn: bool) -> None:
        super().__init__()
        self.use_onednn = use_onednn

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is nn.functional.linear and self.use_onednn and len(args) == 3 and args[0].dtype == torch.float32:
            return torch.ops.mkldnn._linear_pointwise(args[0].contiguous(), args[1], args[2], "none", [], "")
        if func is nn.functional.gelu and kwargs == {"approximate": "tanh"} and args[0].dtype == torch.float32:
            return _tanh_gelu(args[0])
        return func(*args, **(kwargs or {}))


def fast_kernels(device: torch.device) -> AbstractContextManager[Any]:
    if device.type != "cpu" or torch.is_autocast_enabled("cpu"):
        return nullcontext()
    # With only AVX2, oneDNN is the slower of the two.
    return FastKernels(torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512")


def _tanh_gelu(x: Tensor) -> Tensor:
    """(1 + tanh z) / 2 is the sigmoid of 2z, which takes a third of the time."""
    return torch.addcmul(x.new_tensor(_GELU_SCALE), x, x, value=0.044715 * _GELU_SCALE).mul_(x).sigmoid_().mul_(x)
