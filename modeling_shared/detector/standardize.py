import torch
from torch import Tensor, nn


class Standardize(nn.Module):
    """(x - mean) / std over the training set. Encoders' outputs share a large offset that hides their differences."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(width))
        self.std = nn.Buffer(torch.ones(width))

    def forward(self, values: Tensor) -> Tensor:
        return (values.to(self.mean.dtype) - self.mean) / self.std
