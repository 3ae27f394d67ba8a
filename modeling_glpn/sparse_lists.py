"""A list of items for each owner in 0..n-1: a sparse matrix in CSR form, in torch alone."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag


class SparseLists(NamedTuple):
    starts: Tensor  # (n + 1,)
    items: Tensor

    @classmethod
    def of_pairs(cls, owners: Tensor, items: Tensor, size: int) -> "SparseLists":
        """Build `size` lists from (owner, item) pairs. Each list keeps the order that its pairs came in."""
        counts = torch.bincount(owners, minlength=size)
        starts = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
        return cls(starts, items[owners.argsort(stable=True)])

    def lookup(self, owners: Tensor) -> tuple[Tensor, Tensor]:
        """Every item in these owners' lists: its owner's position in `owners`, and the item."""
        starts = self.starts[owners]
        lengths = self.starts[owners + 1] - starts
        owner_index = torch.repeat_interleave(lengths)
        output_starts = lengths.cumsum(0) - lengths
        output_index = torch.arange(len(owner_index), device=owner_index.device)
        item_index = output_index + (starts - output_starts)[owner_index]
        return owner_index, self.items[item_index]

    def items_of(self, owners: Tensor) -> Tensor:
        """These owners' lists, joined."""
        return self.lookup(owners)[1]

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
