"""What the frozen encoders give for a post, and batches of it."""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


class Feature(NamedTuple):
    encoder: str
    modality: str


# Each is a (tokens, width) tensor for one text or picture. The two CLIP embeddings are one token long.
FEATURES = {
    "text": Feature("text", "text"),
    "image": Feature("image", "image"),
    "clip_text": Feature("clip", "text"),
    "clip_image": Feature("clip", "image"),
}


def source_of(feature: str, encoders: Container[str]) -> str:
    """The feature whose encoder gives this one. With no CLIP, its embeddings are pooled from the other two encoders."""
    return feature if FEATURES[feature].encoder in encoders else FEATURES[feature].modality


def derive(feature: str, source: str, tokens: Tensor) -> Tensor:
    """A text's embedding is the mean of its tokens, and a picture's is its class token."""
    if feature == source:
        return tokens
    return tokens.mean(0, keepdim=True) if source == "text" else tokens[:1].clone()


class Tokens(NamedTuple):
    """One feature of a batch of posts. A text or picture that several posts share is there once."""

    values: Tensor  # (distinct, tokens, width)
    mask: Tensor  # (distinct, tokens); False on padding
    rows: Tensor  # (posts,); the row of `values`, or -1 for a post that lacks the feature


def collate(posts: Sequence[Mapping[str, Tensor]], device: torch.device | str = "cpu") -> dict[str, Tokens]:
    """Pad the posts' features into a batch. A feature that no post has is left out."""
    batch = {}
    for name in dict.fromkeys(name for post in posts for name in post):
        distinct = {id(post[name]): post[name] for post in posts if name in post}
        row_of = {identity: row for row, identity in enumerate(distinct)}
        values = pad_sequence(list(distinct.values()), batch_first=True)
        lengths = torch.tensor([len(tokens) for tokens in distinct.values()])
        mask = torch.arange(values.shape[1]) < lengths[:, None]
        rows = torch.tensor([row_of[id(post[name])] if name in post else -1 for post in posts])
        batch[name] = Tokens(values.to(device), mask.to(device), rows.to(device))
    return batch
