"""The baseline graph: five dense N x N matrices of cosines, as section 3.3 of GLPN-LLM defines it."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def dense_adjacency(vectors: Tensor, ends: Tensor, threshold: float) -> Tensor:
    """(posts, posts), True on an edge. A missing text or image (-1 in `ends`) is a vector of zeros."""
    text = _lookup(vectors, ends[:, 0])
    image = _lookup(vectors, ends[:, 1])
    joined = normalize(torch.cat([text, image], dim=1))
    text = normalize(text)
    image = normalize(image)
    cosines = [joined @ joined.T, image @ text.T, text @ image.T, image @ image.T, text @ text.T]
    adjacency = cosines[0] > threshold
    for other in cosines[1:]:
        adjacency |= other > threshold
    return adjacency


def _lookup(vectors: Tensor, indices: Tensor) -> Tensor:
    is_missing = indices < 0
    return vectors[indices].float().masked_fill(is_missing[:, None], 0)
