"""The cross-modal graph of section 3.3, without its edges written out."""

from typing import Any

import torch
from torch import Tensor

from .similarity import check_links
from .sparse_lists import SparseLists, position_in

TEXT, IMAGE = 0, 1


class Graph:
    """A_ij = 1 where any of five cosines passes the threshold: text or image of i to text or image of j, or joined.

    The joined cosine adds no edge: if it passes, so does text to text or image to image (Cauchy-Schwarz).

    With S the links among the distinct embeddings, and B saying which of them each post has, C = B S B' counts the
    cosines that pass for a pair, and A = C - (C - 1 where C > 1). Applying that costs little however many posts
    share one picture, where the edges themselves would be quadratic. Every post is its own neighbour.

    Args:
        ends: (posts, 2), the numbers of each post's text and image embeddings; -1 where it has none.
        links: (2, pairs) of embeddings that are alike, each pair once.
        size: the number of embeddings.
    """

    def __init__(self, ends: Tensor, links: Tensor, size: int) -> None:
        # A missing text or image becomes one more embedding, which is linked to nothing, not even itself.
        self.size = size + 1
        itself = torch.arange(size, device=ends.device)
        self.link_keys = (
            torch.cat([self._key(*links), self._key(*links.flip(0)), self._key(itself, itself)]).sort().values
        )
        self.links = SparseLists.of_pairs(self.link_keys // self.size, self.link_keys % self.size, self.size)
        # Posts with the same text and picture are one kind, and have the same neighbours.
        keys, self.kind_of = self._key(*torch.where(ends < 0, size, ends).T).unique(return_inverse=True)
        self.kinds = torch.stack([keys // self.size, keys % self.size])
        numbers = torch.arange(len(keys), device=ends.device)
        self.kinds_with = [SparseLists.of_pairs(side, numbers, self.size) for side in self.kinds]
        self.posts_of = SparseLists.of_pairs(self.kind_of, torch.arange(len(ends), device=ends.device), len(keys))
        self.overcounted, self.excess = self._find_overcounts()
        self.degrees = self.sum_neighbours(torch.ones(len(ends), 1, device=ends.device))[:, 0]

    def sum_neighbours(self, values: Tensor) -> Tensor:
        """A @ values"""
        return _SymmetricProduct.apply(values.float(), self)

    def convolve(self, values: Tensor) -> Tensor:
        """D^-1/2 A D^-1/2 @ values, a GCN's propagation."""
        scale = self.degrees.rsqrt()[:, None]
        return (scale * self.sum_neighbours(scale * values)).to(values.dtype)

    def edges(self, first_post: int = 0) -> Tensor:
        """(2, edges) from each post from `first_post` on, self-loops included. Quadratic in a picture's posts."""
        check_links(int(self.degrees[first_post:].long().sum()))
        kinds = self.kind_of[first_post:]
        sides = [self._reach(kinds.unique(), start, end) for start in (TEXT, IMAGE) for end in (TEXT, IMAGE)]
        sources, others = SparseLists.of_pairs(*self._distinct(sides), self.kinds.shape[1]).lookup(kinds)
        which, targets = self.posts_of.lookup(others)
        return torch.stack([sources[which] + first_post, targets])

    def product(self, values: Tensor) -> Tensor:
        by_kind = self.posts_of.sum(values.contiguous())
        by_embedding = self.links.sum(self.kinds_with[TEXT].sum(by_kind).add_(self.kinds_with[IMAGE].sum(by_kind)))
        counted = by_embedding[self.kinds[TEXT]].add_(by_embedding[self.kinds[IMAGE]])
        return counted.sub_(self.overcounted.sum(by_kind, self.excess))[self.kind_of]

    def _find_overcounts(self) -> tuple[SparseLists, Tensor]:
        """Two cosines pass only if one is across modalities, or both text and image match.

        The second case is found from whichever side has the fewer matches, which keeps a viral picture linear.
        """
        reach = [self.links.sum(lists.starts.diff()[:, None].float())[:, 0] for lists in self.kinds_with]
        counts = [[reach[end][self.kinds[start]] for end in (TEXT, IMAGE)] for start in (TEXT, IMAGE)]
        by_text = counts[TEXT][TEXT] <= counts[IMAGE][IMAGE]
        chosen = {(TEXT, TEXT): by_text, (IMAGE, IMAGE): ~by_text}
        chosen |= {(start, 1 - start): counts[start][1 - start] > 0 for start in (TEXT, IMAGE)}
        check_links(sum(int(counts[start][end][mask].sum()) for (start, end), mask in chosen.items()))
        first, second = self._distinct([self._reach(mask.nonzero()[:, 0], *sides) for sides, mask in chosen.items()])
        keys = self._key(self.kinds[:, None, first], self.kinds[None, :, second])
        excess = (position_in(self.link_keys, keys) >= 0).sum((0, 1)) - 1
        keep = excess > 0
        return SparseLists.of_pairs(first[keep], second[keep], self.kinds.shape[1]), excess[keep].float()

    def _reach(self, kinds: Tensor, start: int, end: int) -> Tensor:
        """Keys of the pairs (one of these kinds, a kind whose `end` side is like its `start` side)."""
        which, embeddings = self.links.lookup(self.kinds[start, kinds])
        step, others = self.kinds_with[end].lookup(embeddings)
        return kinds[which[step]] * self.kinds.shape[1] + others

    def _distinct(self, keys: list[Tensor]) -> tuple[Tensor, Tensor]:
        pairs = torch.cat(keys).unique()
        return pairs // self.kinds.shape[1], pairs % self.kinds.shape[1]

    def _key(self, first: Tensor, second: Tensor) -> Tensor:
        return first * self.size + second


class _SymmetricProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, graph: Graph) -> Tensor:
        context.graph = graph
        return graph.product(values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return context.graph.product(gradient), None
