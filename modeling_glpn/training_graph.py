"""The training posts that a checkpoint carries, and the part of their graph that new posts can reach."""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from modeling_shared.posts.post import LABELS, UNLABELLED

from .graph import IMAGE, TEXT, Graph
from .similarity import VectorIndex, unit
from .sparse_lists import SparseLists, position_in

# All integers, so that loading a model in another dtype leaves them alone.
_BUFFERS = {
    "vector_bits": torch.int16,  # (embeddings, width): each distinct text's and picture's, in fp16
    "feature_bits": torch.int16,  # (posts, width): node features in fp16, where they are not the embeddings
    "ends": torch.int32,  # (posts, 2): Graph's `embedding_ids`
    "links": torch.int32,  # (2, pairs): as in Graph
    "degrees": torch.int32,  # (posts,)
    "labels": torch.int8,  # (posts,): true or pseudo; -1 for none
    "is_pseudo": torch.bool,  # (posts,)
    "id_bytes": torch.uint8,  # the posts' ids, as a JSON list
}


class NewPosts(NamedTuple):
    """Posts to be scored, and their links to one another and to the training graph."""

    vectors: Tensor  # (embeddings, width), fp16
    embedding_ids: Tensor  # (posts, 2), into `vectors`
    links: Tensor  # (2, pairs) among `vectors`
    hits: Tensor  # (2, pairs): one of `vectors`, and a training embedding that is like it

    def each_linked(self) -> Iterator[tuple[int, "NewPosts"]]:
        """The posts that touch the training graph: each one's number, and that post on its own."""
        hits_of = SparseLists.of_pairs(self.hits[0], self.hits[1], len(self.vectors))
        has_hits = hits_of.starts.diff() > 0
        present = self.embedding_ids >= 0
        is_linked = (has_hits[self.embedding_ids] & present).any(1)
        no_links = self.links[:, :0]
        for post in is_linked.nonzero()[:, 0].tolist():
            sides = present[post]
            embeddings = self.embedding_ids[post][sides]
            renumbered = torch.where(sides, sides.cumsum(0) - 1, -1)
            hits = torch.stack(hits_of.lookup(embeddings))
            yield post, NewPosts(self.vectors[embeddings], renumbered[None], no_links, hits)


class TrainingGraph(nn.Module):
    """The training posts as buffers (see `_BUFFERS`), with indexes over them that are built on first use."""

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
    def linked_embeddings(self) -> SparseLists:
        links = self.links.long()
        return SparseLists.of_pairs(links.flatten(), links.flip(0).flatten(), len(self.vectors))

    @cached_property
    def posts_with(self) -> SparseLists:
        posts, sides = (self.ends >= 0).nonzero().T
        return SparseLists.of_pairs(self.ends[posts, sides].long(), posts, len(self.vectors))

    def k_hop_posts(self, embeddings: Tensor, hops: int) -> Tensor:
        """The posts that have one of these embeddings (one hop), and those up to `hops` - 1 edges from them."""
        posts = self._posts_of(embeddings)
        for _ in range(hops - 1):
            reached = self.posts_around(posts)
            if len(reached) == len(posts):
                break
            posts = reached
        return posts

    def posts_around(self, posts: Tensor) -> Tensor:
        """These posts and their neighbours, in order."""
        embeddings = self._embeddings_of(posts)
        return self._posts_of(torch.cat([embeddings, self.linked_embeddings.items_of(embeddings)]))

    def subgraph(self, posts: Tensor, cut_off: Tensor) -> Graph:
        """The graph among these posts, of which those `cut_off` have no edges."""
        embeddings, embedding_ids, links = self._renumber(posts)
        # Each post that is cut off gets an embedding to itself.
        size = len(embeddings) + int(cut_off.sum())
        embedding_ids[cut_off, TEXT] = torch.arange(len(embeddings), size, device=embedding_ids.device)
        embedding_ids[cut_off, IMAGE] = -1
        return Graph(embedding_ids, links, size)

    def subgraph_with(self, posts: Tensor, new: NewPosts) -> Graph:
        """The graph among these posts and, after them, the new ones. All keep their degrees in the whole graph."""
        embeddings, embedding_ids, links = self._renumber(posts)
        offset = len(embeddings)
        new_ids = torch.where(new.embedding_ids < 0, -1, new.embedding_ids + offset)
        hits = torch.stack([new.hits[0] + offset, position_in(embeddings, new.hits[1])])
        links = torch.cat([links, hits, new.links + offset], dim=1)
        graph = Graph(torch.cat([embedding_ids, new_ids]), links, offset + len(new.vectors))
        # Posts at the rim lost edges in the cut. Those near a new post lost none, and gained one.
        graph.degrees[: len(posts)].clamp_(min=self.degrees[posts].float())
        return graph

    def nearest(self, post: NewPosts, count: int) -> tuple[Tensor, Tensor]:
        """The `count` neighbours of one new post with the highest cosines, and those cosines."""
        new_ids, training_ids = post.hits
        products = unit(post.vectors[new_ids]) * unit(self.vectors[training_ids])
        cosines = products.sum(1).clamp(max=1)
        hit_index, posts = self.posts_with.lookup(training_ids)
        posts, post_index = posts.unique(return_inverse=True)
        best = cosines.new_zeros(len(posts)).scatter_reduce(0, post_index, cosines[hit_index], "amax")
        # Rounded, so that copies come in the graph's order and not in that of the last bit.
        order = best.round(decimals=4).argsort(descending=True, stable=True)[:count]
        return posts[order], best[order]

    def describe(self, post: int, cosine: float) -> dict[str, Any]:
        """A neighbour as the pipeline shows it. A pseudo label is not shown."""
        label = int(self.labels[post])
        known = label != UNLABELLED and not self.is_pseudo[post]
        return {"id": self.ids[post], "label": LABELS[label] if known else None, "similarity": round(cosine, 4)}

    def _renumber(self, posts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """These posts' embeddings; and, as positions among those, the posts' embedding ids and the links."""
        embeddings = self._embeddings_of(posts)
        embedding_ids = position_in(embeddings, self.ends[posts].long())
        sources, targets = self.linked_embeddings.lookup(embeddings)
        targets = position_in(embeddings, targets)
        keep = sources < targets  # Each pair once, and none that leaves the subgraph (-1).
        return embeddings, embedding_ids, torch.stack([sources, targets])[:, keep]

    def _embeddings_of(self, posts: Tensor) -> Tensor:
        embedding_ids = self.ends[posts].long()
        return embedding_ids[embedding_ids >= 0].unique()

    def _posts_of(self, embeddings: Tensor) -> Tensor:
        return self.posts_with.items_of(embeddings.unique()).unique()

    def _apply(self, *args: Any, **kwargs: Any) -> Any:
        for name in ("index", "linked_embeddings", "posts_with"):  # They would stay behind on the old device.
            self.__dict__.pop(name, None)
        return super()._apply(*args, **kwargs)
