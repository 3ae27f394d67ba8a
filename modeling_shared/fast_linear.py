"""Linear layers through oneDNN, which outruns PyTorch's default on x86 processors (docs/speed.md). Inference only."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakTensorKeyDictionary

TYPICAL_ROWS = 1024

# Each frozen weight, laid out once as the kernel wants it.
_packed = WeakTensorKeyDictionary()


class OneDnnLinear(TorchFunctionMode):
    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self.dtype = dtype

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not nn.functional.linear or len(args) != 3 or args[1].dtype != torch.float32:
            return func(*args, **(kwargs or {}))
        inputs, weight, bias = args
        if not isinstance(weight, nn.Parameter):
            inputs = inputs.float()
        else:
            inputs, weight = inputs.to(self.dtype), self._pack(weight)
            bias = None if bias is None else bias.to(self.dtype)
        return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), weight, bias, "none", [], "")

    def _pack(self, weight: Tensor) -> Tensor:
        state = (self.dtype, weight.data_ptr(), 0 if weight.is_inference() else weight._version)
        known = _packed.get(weight)
        if known is None or known[0] != state:
            layout = torch.ops.mkldnn._reorder_linear_weight(weight.detach().to(self.dtype), TYPICAL_ROWS)
            known = _packed[weight] = state, layout
        return known[1]


def fast_linear(device: torch.device, dtype: torch.dtype = torch.float32) -> AbstractContextManager[Any]:
    suits = (
        device.type == "cpu"
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and not torch.is_autocast_enabled("cpu")
    )
    return OneDnnLinear(dtype) if suits else nullcontext()
