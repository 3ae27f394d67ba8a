"""What a post brings to the graph: its embeddings, the user's own vector, and the LLM's verdict."""

import json
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from modeling_shared.detector.verdicts import read_verdict
from modeling_shared.encoders.features import Tokens
from modeling_shared.posts.post_error import PostError

from .configuration_glpn import GLPNLLMConfig

MODALITIES = ("text", "image")


def embeddings_of(features: dict[str, Tokens], width: int) -> tuple[Tensor, Tensor]:
    """A batch's distinct CLIP embeddings in fp16, and the (posts, 2) numbers of each post's text and image.

    Where the text's and the picture's come from two encoders, the narrower is padded to `width` with zeros.
    """
    vectors: list[Tensor] = []
    rows = next(iter(features.values())).rows
    embedding_ids = rows.new_full((len(rows), 2), -1)
    for side, modality in enumerate(MODALITIES):
        if tokens := features.get(f"clip_{modality}"):
            offset = sum(map(len, vectors))
            embedding_ids[:, side] = torch.where(tokens.rows < 0, -1, tokens.rows + offset)
            embeddings = tokens.values[:, 0].half()
            vectors.append(pad(embeddings, (0, width - embeddings.shape[-1])))
    return torch.cat(vectors), embedding_ids


def vector_per_post(tokens: Tokens) -> Tensor:
    """(posts, width), from a feature that is one token long."""
    return tokens.values[tokens.rows, 0]


def extras_of(post: Mapping[str, Any], config: GLPNLLMConfig, transductive: bool) -> dict[str, Tensor]:
    """The features that come from a post's own columns: "verdict" and "node", where this config reads them."""
    extras = {}
    if config.variant == "llm" or (transductive and config.reads_verdicts):
        extras["verdict"] = torch.tensor([read_verdict(post)])
    if column := config.feature_column:
        extras["node"] = read_vector(post.get(column), column, config.feature_size)[None]
    return extras


def posts_of_columns(inputs: dict[str, Tensor], config: GLPNLLMConfig) -> list[dict[str, Any]]:
    """The model's inputs that are not the processor's, as the cells of each post."""
    if unknown := inputs.keys() - {"node_features", "pseudo_label", "pseudo_confidence"}:
        raise TypeError(f"unexpected model inputs: {', '.join(sorted(unknown))}")
    column_of = {"node_features": config.feature_column or "node_features"}
    columns = {column_of.get(name, name): torch.as_tensor(values).tolist() for name, values in inputs.items()}
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def read_vector(value: Any, column: str, size: int | None) -> Tensor:
    """A list of numbers, or a spreadsheet cell that holds one as "[0.1, 0.2]"."""
    try:
        numbers = json.loads(value) if isinstance(value, str) else value
        vector = torch.as_tensor(numbers, dtype=torch.float32)
    except (TypeError, ValueError, RuntimeError):
        vector = torch.zeros(0)
    is_list = vector.ndim == 1 and len(vector) > 0
    has_size = not size or vector.shape == (size,)
    if not (is_list and has_size and vector.half().isfinite().all()):
        count = size or "the same count of"
        raise PostError(f"column {column!r} must hold a list of {count} numbers, each under 65,504")
    return vector
