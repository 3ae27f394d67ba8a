"""The cross-modal graph of section 3.3, without its edges written out."""

from typing import Any

import torch
from torch import Tensor

from .similarity import check_links
from .sparse_lists import SparseLists, position_in

TEXT, IMAGE = 0, 1
SIDE_PAIRS = ((TEXT, TEXT), (TEXT, IMAGE), (IMAGE, TEXT), (IMAGE, IMAGE))


class Graph:
    """A_ij = 1 where any of five cosines passes the threshold: text or image of i to text or image of j, or joined.

    The joined cosine adds no edge: if it passes, so does text to text or image to image (Cauchy-Schwarz).

    With S the links among the distinct embeddings, and B saying which of them each post has, C = B S B' counts the
    cosines that pass for a pair, and A = C - (C - 1 where C > 1). Applying that costs little however many posts
    share one picture, where the edges themselves would be quadratic. Every post is its own neighbour.

    Posts with the same text and the same picture have the same neighbours, so they are handled as one group.

    Args:
        embedding_ids: (posts, 2), each post's text and image embedding; -1 where it has none.
        links: (2, pairs) of embeddings that are alike, each pair once.
        size: the number of embeddings.
    """

    def __init__(self, embedding_ids: Tensor, links: Tensor, size: int) -> None:
        device = embedding_ids.device
        # A missing text or image becomes one more embedding, which is linked to nothing, not even itself.
        self.size = size + 1
        text_ids, image_ids = torch.where(embedding_ids < 0, size, embedding_ids).T

        source, target = links
        loops = torch.arange(size, device=device)
        link_keys = torch.cat([self._key(source, target), self._key(target, source), self._key(loops, loops)])
        self.link_keys = link_keys.sort().values
        self.links = SparseLists.of_pairs(self.link_keys // self.size, self.link_keys % self.size, self.size)

        group_keys, self.group_of_post = self._key(text_ids, image_ids).unique(return_inverse=True)
        self.num_groups = len(group_keys)
        self.group_embeddings = torch.stack([group_keys // self.size, group_keys % self.size])  # (2, groups)
        groups = torch.arange(self.num_groups, device=device)
        self.groups_with = [SparseLists.of_pairs(side_ids, groups, self.size) for side_ids in self.group_embeddings]
        posts = torch.arange(len(embedding_ids), device=device)
        self.posts_of_group = SparseLists.of_pairs(self.group_of_post, posts, self.num_groups)

        self.overcounted, self.excess = self._find_overcounts()
        self.degrees = self.sum_neighbours(torch.ones(len(posts), 1, device=device))[:, 0]

    def sum_neighbours(self, values: Tensor) -> Tensor:
        """A @ values"""
        return _SymmetricProduct.apply(values.float(), self)

    def convolve(self, values: Tensor) -> Tensor:
        """D^-1/2 A D^-1/2 @ values, a GCN's propagation."""
        scale = self.degrees.rsqrt()[:, None]
        return (scale * self.sum_neighbours(scale * values)).to(values.dtype)

    def edges(self, first_post: int = 0) -> Tensor:
        """The edge_index (2, edges) from each post from `first_post` on, with self-loops.

        It is quadratic in the posts of a picture.
        """
        check_links(int(self.degrees[first_post:].long().sum()))
        source_groups = self.group_of_post[first_post:]
        distinct_groups = source_groups.unique()
        pair_keys = [self._linked_pairs(distinct_groups, *sides) for sides in SIDE_PAIRS]
        neighbour_groups = SparseLists.of_pairs(*self._distinct_pairs(pair_keys), self.num_groups)
        sources, target_groups = neighbour_groups.lookup(source_groups)
        pair_index, targets = self.posts_of_group.lookup(target_groups)
        return torch.stack([sources[pair_index] + first_post, targets])

    def product(self, values: Tensor) -> Tensor:
        """A @ values, outside autograd."""
        by_group = self.posts_of_group.sum(values.contiguous())
        by_embedding = self.groups_with[TEXT].sum(by_group)
        by_embedding += self.groups_with[IMAGE].sum(by_group)  # B' @ values
        by_embedding = self.links.sum(by_embedding)  # S B' @ values
        total = by_embedding[self.group_embeddings[TEXT]]
        total += by_embedding[self.group_embeddings[IMAGE]]  # C @ values
        total -= self.overcounted.sum(by_group, self.excess)
        return total[self.group_of_post]

    def _find_overcounts(self) -> tuple[SparseLists, Tensor]:
        """The pairs of groups with C > 1, and their C - 1.

        Two cosines pass only if one is across modalities, or both text and image match. The second case is found from
        whichever side has the fewer matches, which keeps a viral picture linear.
        """
        matches = {sides: self._count_matches(*sides) for sides in SIDE_PAIRS}
        search_by_text = matches[TEXT, TEXT] <= matches[IMAGE, IMAGE]
        searched = {
            (TEXT, TEXT): search_by_text,
            (IMAGE, IMAGE): ~search_by_text,
            (TEXT, IMAGE): matches[TEXT, IMAGE] > 0,
            (IMAGE, TEXT): matches[IMAGE, TEXT] > 0,
        }
        check_links(sum(int(matches[sides][mask].sum()) for sides, mask in searched.items()))
        pair_keys = [self._linked_pairs(mask.nonzero()[:, 0], *sides) for sides, mask in searched.items()]
        source, target = self._distinct_pairs(pair_keys)

        # (2, 2, pairs): either side of the source, with either side of the target.
        link_keys = self._key(self.group_embeddings[:, None, source], self.group_embeddings[None, :, target])
        is_linked = position_in(self.link_keys, link_keys) >= 0
        excess = is_linked.sum((0, 1)) - 1
        keep = excess > 0
        return SparseLists.of_pairs(source[keep], target[keep], self.num_groups), excess[keep].float()

    def _count_matches(self, source_side: int, target_side: int) -> Tensor:
        """For each group, the number of groups whose `target_side` is linked to its `source_side`."""
        groups_per_embedding = self.groups_with[target_side].starts.diff()
        matches_per_embedding = self.links.sum(groups_per_embedding[:, None].float())[:, 0]
        return matches_per_embedding[self.group_embeddings[source_side]]

    def _linked_pairs(self, groups: Tensor, source_side: int, target_side: int) -> Tensor:
        """Keys of the pairs (one of these groups, a group whose `target_side` is linked to its `source_side`)."""
        group_index, linked_embeddings = self.links.lookup(self.group_embeddings[source_side, groups])
        link_index, targets = self.groups_with[target_side].lookup(linked_embeddings)
        sources = groups[group_index[link_index]]
        return sources * self.num_groups + targets

    def _distinct_pairs(self, pair_keys: list[Tensor]) -> tuple[Tensor, Tensor]:
        keys = torch.cat(pair_keys).unique()
        return keys // self.num_groups, keys % self.num_groups

    def _key(self, first: Tensor, second: Tensor) -> Tensor:
        """One number for a pair of embeddings."""
        return first * self.size + second


class _SymmetricProduct(torch.autograd.Function):
    """A @ values, whose gradient is the same product because A is symmetric."""

    @staticmethod
    def forward(context: Any, values: Tensor, graph: Graph) -> Tensor:
        context.graph = graph
        return graph.product(values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return context.graph.product(gradient), None
