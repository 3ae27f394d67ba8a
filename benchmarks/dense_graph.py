"""The baseline graph: five dense N x N matrices of cosines, as section 3.3 of GLPN-LLM defines it."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def dense_adjacency(vectors: Tensor, ends: Tensor, threshold: float) -> Tensor:
    """(posts, posts), True on an edge. A missing text or image (-1 in `ends`) is a vector of zeros."""
    text, image = (vectors[side].float() * (side >= 0)[:, None] for side in ends.T)
    text, image, joined = normalize(text), normalize(image), normalize(torch.cat([text, image], dim=1))
    cosines = [a @ b.T for a, b in ((joined, joined), (image, text), (text, image), (image, image), (text, text))]
    adjacency = cosines[0] > threshold
    for other in cosines[1:]:
        adjacency |= other > threshold
    return adjacency
