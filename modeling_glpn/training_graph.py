"""The training posts that a checkpoint carries, and the part of their graph that new posts can reach."""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from modeling_shared.posts.post import LABELS, UNLABELLED

from .graph import Graph
from .similarity import VectorIndex, unit
from .sparse_lists import SparseLists, position_in

# All integers, so that loading a model in another dtype leaves them alone.
_BUFFERS = {
    "vector_bits": torch.int16,  # (embeddings, width): each distinct text's and picture's, in fp16
    "feature_bits": torch.int16,  # (posts, width): node features in fp16, where they are not the embeddings
    "ends": torch.int32,  # (posts, 2): as in Graph
    "links": torch.int32,  # (2, pairs): as in Graph
    "degrees": torch.int32,  # (posts,)
    "labels": torch.int8,  # (posts,): true or pseudo; -1 for none
    "is_pseudo": torch.bool,  # (posts,)
    "id_bytes": torch.uint8,  # the posts' ids, as a JSON list
}


class NewPosts(NamedTuple):
    vectors: Tensor  # (embeddings, width), fp16
    ends: Tensor  # (posts, 2), into `vectors`
    links: Tensor  # (2, pairs) among `vectors`
    hits: Tensor  # (2, pairs): one of `vectors`, and a training embedding that is like it

    def each_linked(self) -> Iterator[tuple[int, "NewPosts"]]:
        """The posts that touch the training graph: each one's number, and that post on its own."""
        hits_of = SparseLists.of_pairs(self.hits[0], self.hits[1], len(self.vectors))
        touches = (hits_of.starts.diff() > 0)[self.ends] & (self.ends >= 0)
        for post in touches.any(1).nonzero()[:, 0].tolist():
            has = self.ends[post] >= 0
            own, ends = self.ends[post][has], torch.where(has, has.cumsum(0) - 1, -1)
            yield post, NewPosts(self.vectors[own], ends[None], self.links[:, :0], torch.stack(hits_of.lookup(own)))


class TrainingGraph(nn.Module):
    vector_bits: Tensor
    feature_bits: Tensor
    ends: Tensor
    links: Tensor
    degrees: Tensor
    labels: Tensor
    is_pseudo: Tensor
    id_bytes: Tensor

    def __init__(self, shapes: dict[str, list[int]]) -> None:
        super().__init__()
        for name, dtype in _BUFFERS.items():
            self.register_buffer(name, torch.zeros(shapes.get(name, [0]), dtype=dtype))

    @classmethod
    def of(cls, ids: list[str], vectors: Tensor, features: Tensor, **tensors: Tensor) -> "TrainingGraph":
        graph = cls({})
        tensors |= {
            "vector_bits": vectors.half().view(torch.int16),
            "feature_bits": features.half().view(torch.int16),
            "degrees": Graph(tensors["ends"], tensors["links"], len(vectors)).degrees,
            "id_bytes": torch.frombuffer(bytearray(json.dumps(ids).encode()), dtype=torch.uint8),
        }
        for name, dtype in _BUFFERS.items():
            setattr(graph, name, tensors[name].to(dtype).contiguous())
        return graph

    def shapes(self) -> dict[str, list[int]]:
        return {name: list(buffer.shape) for name, buffer in self.named_buffers()}

    @property
    def vectors(self) -> Tensor:
        return self.vector_bits.view(torch.float16)

    @cached_property
    def ids(self) -> list[str]:
        return json.loads(self.id_bytes.cpu().numpy().tobytes())

    @cached_property
    def index(self) -> VectorIndex:
        return VectorIndex(self.vectors)

    @cached_property
    def linked(self) -> SparseLists:
        links = self.links.long()
        return SparseLists.of_pairs(links.flatten(), links.flip(0).flatten(), len(self.vectors))

    @cached_property
    def posts_with(self) -> SparseLists:
        posts, sides = (self.ends >= 0).nonzero().T
        return SparseLists.of_pairs(self.ends[posts, sides].long(), posts, len(self.vectors))

    def within(self, embeddings: Tensor, hops: int) -> Tensor:
        """The posts that have one of these embeddings (one hop), and those up to `hops` - 1 edges from them."""
        posts = self.posts_with.lookup(embeddings.unique())[1].unique()
        for _ in range(hops - 1):
            own = self._embeddings_of(posts)
            reached = self.posts_with.lookup(torch.cat([own, self.linked.lookup(own)[1]]).unique())[1].unique()
            if len(reached) == len(posts):
                break
            posts = reached
        return posts

    def subgraph(self, posts: Tensor, new: NewPosts | None = None, cut_off: Tensor | None = None) -> Graph:
        """The graph among these posts, of which those `cut_off` have no edges.

        New posts come after them, and then all keep the degrees that they have in the whole graph.
        """
        own = self._embeddings_of(posts)
        which, others = self.linked.lookup(own)
        links = torch.stack([which, position_in(own, others)])
        links, ends = links[:, links[0] < links[1]], position_in(own, self.ends[posts].long())
        if new is None:
            loose = torch.zeros_like(posts, dtype=torch.bool) if cut_off is None else cut_off
            count = int(loose.sum())  # Each gets an embedding to itself.
            ends[loose] = torch.stack([torch.arange(count) + len(own), torch.full([count], -1)], dim=1).to(ends)
            return Graph(ends, links, len(own) + count)
        hits = torch.stack([new.hits[0] + len(own), position_in(own, new.hits[1])])
        ends = torch.cat([ends, torch.where(new.ends < 0, -1, new.ends + len(own))])
        graph = Graph(ends, torch.cat([links, hits, new.links + len(own)], dim=1), len(own) + len(new.vectors))
        # Posts at the rim lost edges in the cut. Those near a new post lost none, and gained one.
        graph.degrees[: len(posts)].clamp_(min=self.degrees[posts].float())
        return graph

    def nearest(self, post: NewPosts, count: int) -> tuple[Tensor, Tensor]:
        """The `count` neighbours of one new post with the highest cosines, and those."""
        cosines = (unit(post.vectors[post.hits[0]]) * unit(self.vectors[post.hits[1]])).sum(1).clamp(max=1)
        which, posts = self.posts_with.lookup(post.hits[1])
        posts, place = posts.unique(return_inverse=True)
        best = cosines.new_zeros(len(posts)).scatter_reduce(0, place, cosines[which], "amax")
        # Rounded, so that copies come in the graph's order and not in that of the last bit.
        order = best.round(decimals=4).argsort(descending=True, stable=True)[:count]
        return posts[order], best[order]

    def describe(self, post: int, cosine: float) -> dict[str, Any]:
        label = int(self.labels[post])
        known = label != UNLABELLED and not self.is_pseudo[post]
        return {"id": self.ids[post], "label": LABELS[label] if known else None, "similarity": round(cosine, 4)}

    def _embeddings_of(self, posts: Tensor) -> Tensor:
        ends = self.ends[posts].long()
        return ends[ends >= 0].unique()

    def _apply(self, *args: Any, **kwargs: Any) -> Any:
        for name in ("index", "linked", "posts_with"):  # They would stay behind on the old device.
            self.__dict__.pop(name, None)
        return super()._apply(*args, **kwargs)
