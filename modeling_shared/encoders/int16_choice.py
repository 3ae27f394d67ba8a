"""When the compiled kernels serve. Checkpoints carry neither this file nor them."""

import logging
import os
from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import ModuleType

import torch
from torch import Tensor

logger = logging.getLogger(__name__)

# Below these, rounding to int16 takes longer than it saves.
MIN_ROWS = {"AVX2": 64, "AVX512": 128}
MIN_WIDTH = 256
# Numba ends a forked process that uses the threads of its parent.
_UNFORKED_PROCESS = os.getpid()


def linear_kernel(x: Tensor, weight: Tensor, bias: Tensor | None) -> Callable[..., Tensor] | None:
    if bias is None or len(weight) < MIN_WIDTH:
        return None
    kernels = _kernels_for(x)
    return kernels.int16_linear if kernels and kernels.fits(weight) else None


def gelu_kernel(x: Tensor) -> Callable[[Tensor], Tensor] | None:
    kernels = _kernels_for(x)
    return kernels.tanh_gelu if kernels else None


@cache
def load_kernels() -> ModuleType | None:
    try:
        kernels = import_module(".int16_kernels", __package__)
        kernels.start()
    except Exception as error:  # Numba raises many types when its cache is damaged or cannot be written.
        logger.warning("warning: encoding is slower, as Numba failed (try setting NUMBA_CACHE_DIR): %r", error)
        return None
    return kernels


def _kernels_for(x: Tensor) -> ModuleType | None:
    instructions = torch.backends.cpu.get_cpu_capability()
    if not _is_quicker_with(instructions) or os.getpid() != _UNFORKED_PROCESS:
        return None
    is_large = x.shape[:-1].numel() >= MIN_ROWS[instructions] and x.shape[-1] >= MIN_WIDTH
    return load_kernels() if is_large else None


def _is_quicker_with(instructions: str) -> bool:
    """AVX-512 gains only with VNNI, which multiplies and adds int16 in one step."""
    has_vnni = torch.cpu.get_capabilities().get("avx512_vnni", False)
    return instructions == "AVX2" or (instructions == "AVX512" and has_vnni)
