"""What a post brings to the graph: its embeddings, or the user's own vector."""

import json
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from modeling_shared.encoders.features import Tokens
from modeling_shared.posts.post_error import PostError

MODALITIES = ("text", "image")


def embeddings_of(features: dict[str, Tokens], width: int) -> tuple[Tensor, Tensor]:
    """A batch's distinct CLIP embeddings in fp16, and the (posts, 2) numbers of each post's text and image.

    Where the text's and the picture's come from two encoders, the narrower is padded to `width` with zeros.
    """
    vectors: list[Tensor] = []
    ends = torch.full_like(next(iter(features.values())).rows, -1)[:, None].repeat(1, 2)
    for side, modality in enumerate(MODALITIES):
        if tokens := features.get(f"clip_{modality}"):
            ends[:, side] = torch.where(tokens.rows < 0, -1, tokens.rows + sum(map(len, vectors)))
            vectors.append(pad(tokens.values[:, 0].half(), (0, width - tokens.values.shape[-1])))
    return torch.cat(vectors), ends


def read_vector(value: Any, column: str, size: int | None) -> Tensor:
    """A list of numbers, or a spreadsheet cell that holds one as "[0.1, 0.2]"."""
    try:
        vector = torch.as_tensor(json.loads(value) if isinstance(value, str) else value, dtype=torch.float32)
    except (TypeError, ValueError, RuntimeError):
        vector = torch.zeros(0)
    if (
        vector.ndim != 1
        or not len(vector)
        or len(vector) != (size or len(vector))
        or not vector.half().isfinite().all()
    ):
        raise PostError(
            f"column {column!r} must hold a list of {size or 'the same count of'} numbers, each under 65,504"
        )
    return vector
