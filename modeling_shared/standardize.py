from collections.abc import Iterable

import torch
from torch import Tensor, nn


class Standardize(nn.Module):
    """(x - mean) / std over the training set. Encoders' outputs share a large offset that hides their differences."""

    mean: Tensor
    std: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("std", torch.ones(width))

    def fit(self, items: Iterable[Tensor]) -> None:
        """Measure (tokens, width) tensors, each weighed once."""
        count, sums = 0, torch.zeros(2, len(self.mean), dtype=torch.float64)
        for item in items:
            values = item.cpu().double()  # Apple's GPUs have no float64.
            sums += torch.stack([values.mean(0), values.square().mean(0)])
            count += 1
        if count > 1:
            mean, square = sums / count
            std = (square - mean.square()).clamp(min=1e-12).sqrt()
            self.mean.copy_(mean.float())
            floor = 0.1 * std.mean().item()  # A near-constant dimension must not explode.
            self.std.copy_(std.clamp(min=floor).float())

    def forward(self, values: Tensor) -> Tensor:
        return (values.to(self.mean.dtype) - self.mean) / self.std
