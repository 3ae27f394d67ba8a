"""Quicker kernels than PyTorch's default ones (docs/speed.md)."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_GELU_SCALE = 2 * math.sqrt(2 / math.pi)
# A checkpoint's copy of this code has no such file, so that it needs no Numba.
_int16 = import_module(".int16_choice", __package__) if find_spec(".int16_choice", __package__) else None


class FastKernels(TorchFunctionMode):
    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is nn.functional.linear and len(args) == 3 and _is_plain_inference(args):
            if _int16 and (kernel := _int16.linear_kernel(*args)):
                return kernel(*args)
            if _has_onednn_linear():
                return torch.ops.mkldnn._linear_pointwise(args[0].contiguous(), *args[1:], "none", [], "")
        if func is nn.functional.gelu and kwargs == {"approximate": "tanh"} and _is_plain_inference(args):
            kernel = _int16 and _int16.gelu_kernel(*args)
            return (kernel or _tanh_gelu)(*args)
        return func(*args, **(kwargs or {}))


def fast_kernels(device: torch.device) -> AbstractContextManager[object]:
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
    given = [tensor for tensor in tensors if tensor is not None]
    needs_gradient = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in given)
    return not needs_gradient and all(tensor.dtype == torch.float32 for tensor in given)


def _has_onednn_linear() -> bool:
    """It is quicker only with AVX-512. The op is private, so another version of torch may lack it."""
    is_quicker = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()
    return is_quicker and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def _tanh_gelu(x: Tensor) -> Tensor:
    """x sigmoid(2z), with z = sqrt(2 / pi) (x + 0.044715 x^3). It equals x (1 + tanh z) / 2, in a third of the time."""
    twice_z = torch.addcmul(x.new_tensor(_GELU_SCALE), x, x, value=0.044715 * _GELU_SCALE).mul_(x)
    return twice_z.sigmoid_().mul_(x)
