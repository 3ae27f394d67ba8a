"""A text's hashed character n-grams, which the wording model reads."""

import numpy as np
import torch
from torch import Tensor

# A checkpoint's weights depend on all of these.
BUCKETS = 2**18
MAX_CHARACTERS = 2000
FIRST_WIDE_CHARACTER = 0x2E80
LONGEST_WIDE_GRAM = 3  # Three Chinese characters say as much as five letters.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def count_grams(text: str, longest: int) -> Tensor:
    """(distinct n-grams, 2): each one's bucket, and how often the cleaned text has it."""
    padded = f" {text[:MAX_CHARACTERS].casefold()} "
    characters = np.frombuffer(padded.encode("utf-32-le"), "<u4").astype(np.uint64)
    hashes = np.zeros(len(characters) + 1, np.uint64)
    is_wide = np.zeros(len(characters) + 1, bool)
    buckets = []
    for offset in range(min(longest, len(characters))):  # Each pass makes every gram one character longer.
        hashes = (hashes[:-1] + characters[offset:] + 1) * _MIXER
        hashes ^= hashes >> 32
        is_wide = is_wide[:-1] | (characters[offset:] >= FIRST_WIDE_CHARACTER)
        kept = hashes if offset < LONGEST_WIDE_GRAM else hashes[~is_wide]
        buckets.append((kept % BUCKETS).astype(np.int64))
    distinct, counts = np.unique(np.concatenate(buckets), return_counts=True)
    return torch.from_numpy(np.stack([distinct, counts], axis=1))
