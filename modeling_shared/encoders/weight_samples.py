"""Tell cheaply whether weights have been trained since they were loaded."""

import torch
from torch import Tensor, nn

VALUES_PER_WEIGHT = 128


def sample_weights(module: nn.Module) -> dict[str, Tensor]:
    weights = {name: weight.detach().flatten() for name, weight in module.named_parameters()}
    return {
        name: values[:: 1 + len(values) // VALUES_PER_WEIGHT].float().cpu().clone() for name, values in weights.items()
    }


def still_has(module: nn.Module, samples: dict[str, Tensor]) -> bool:
    """Rounding to fewer bits is no change. An adapter is one, since it renames the weights that it wraps."""
    now = sample_weights(module)
    if samples.keys() - now.keys():
        return False
    before, after = (torch.cat([values[name] for name in samples]) for values in (samples, now))
    return any(before.to(dtype).float().equal(after) for dtype in (torch.float32, torch.float16, torch.bfloat16))
