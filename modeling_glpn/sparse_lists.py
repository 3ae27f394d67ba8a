"""A list of numbers for each of 0..n-1: a sparse matrix by rows, in torch alone."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag


class SparseLists(NamedTuple):
    starts: Tensor  # (n + 1,)
    items: Tensor

    @classmethod
    def of_pairs(cls, owners: Tensor, items: Tensor, size: int) -> "SparseLists":
        """Each list keeps the order that its pairs came in."""
        counts = torch.bincount(owners, minlength=size)
        return cls(torch.cat([counts.new_zeros(1), counts.cumsum(0)]), items[owners.argsort(stable=True)])

    def lookup(self, owners: Tensor) -> tuple[Tensor, Tensor]:
        """Every item in these owners' lists: its owner's position in `owners`, and the item."""
        starts = self.starts[owners]
        lengths = self.starts[owners + 1] - starts
        which = torch.repeat_interleave(lengths)
        offsets = (starts - lengths.cumsum(0) + lengths)[which]
        return which, self.items[offsets + torch.arange(len(which), device=which.device)]

    def sum(self, values: Tensor, weights: Tensor | None = None) -> Tensor:
        """For each owner, the sum of the rows of `values` that its list names."""
        return embedding_bag(
            self.items, values, self.starts, mode="sum", per_sample_weights=weights, include_last_offset=True
        )


def position_in(ordered: Tensor, values: Tensor) -> Tensor:
    """Where each value is in a sorted tensor, or -1."""
    if not len(ordered):
        return torch.full_like(values, -1)
    places = torch.searchsorted(ordered, values.contiguous()).clamp(max=len(ordered) - 1)
    return torch.where(ordered[places] == values, places, -1)
