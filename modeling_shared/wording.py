"""A post's exact wording, which a small encoder loses: hashed character n-grams and a linear model on them."""

import numpy as np
import torch
from torch import Tensor, nn

from .features import Tokens

# A checkpoint's weights depend on all of these.
BUCKETS = 2**18
# Three Chinese characters say as much as five letters.
LONGEST_WIDE_GRAM, FIRST_WIDE_CHARACTER = 3, 0x2E80
MAX_CHARACTERS = 2000
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def count_grams(text: str, longest: int) -> Tensor:
    """(distinct n-grams, 2): each one's bucket, and how often the cleaned text has it."""
    characters = np.frombuffer(f" {text[:MAX_CHARACTERS].casefold()} ".encode("utf-32-le"), "<u4").astype(np.uint64)
    hashes, is_wide, buckets = np.zeros(len(characters) + 1, np.uint64), np.zeros(len(characters) + 1, bool), []
    for length in range(min(longest, len(characters))):
        hashes = (hashes[:-1] + characters[length:] + 1) * _MIXER
        hashes ^= hashes >> 32
        is_wide = is_wide[:-1] | (characters[length:] >= FIRST_WIDE_CHARACTER)
        buckets.append((hashes[~is_wide | (length < LONGEST_WIDE_GRAM)] % BUCKETS).astype(np.int64))
    return torch.from_numpy(np.stack(np.unique(np.concatenate(buckets), return_counts=True), axis=1))


class Wording(nn.Module):
    """margin = w . x / |x| + b,  with x_g = (1 + log count_g) idf_g: logistic regression on TF-IDF."""

    idf: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name, shape in {"idf": [BUCKETS], "weight": [BUCKETS], "bias": []}.items():
            self.register_buffer(name, torch.zeros(shape))

    def forward(self, grams: Tokens) -> Tensor:
        """Each post's fake logit less its real one; 0 for a post with no text."""
        buckets, counts = grams.values.unbind(-1)
        values = nn.functional.normalize((1 + counts.clamp(min=1).log()) * self.idf[buckets] * (counts > 0))
        return ((values * self.weight[buckets]).sum(1) + self.bias)[grams.rows] * (grams.rows >= 0)
