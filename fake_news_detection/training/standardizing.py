"""Fit the modules that standardise a model's inputs."""

from collections.abc import Iterable

import torch
from torch import Tensor

from modeling_shared.detector.standardize import Standardize


def fit_standardize(module: Standardize, items: Iterable[Tensor]) -> None:
    """Set the module's mean and std from (tokens, width) tensors, each of which is weighed once."""
    count = 0
    sums = torch.zeros(2, len(module.mean), dtype=torch.float64)
    for item in items:
        values = item.cpu().double()  # Apple's GPUs have no float64.
        sums += torch.stack([values.mean(0), values.square().mean(0)])
        count += 1
    if count < 2:
        return
    mean, mean_square = sums / count
    std = (mean_square - mean.square()).clamp(min=1e-12).sqrt()
    floor = 0.1 * std.mean().item()  # A near-constant dimension must not explode.
    module.mean.copy_(mean.float())
    module.std.copy_(std.clamp(min=floor).float())
