"""Mixed-Initiative Labeling (section 3.4): which of the LLM's verdicts are trusted."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from modeling_shared.posts.labels import OUR_LABELS
from modeling_shared.posts.post import UNLABELLED
from modeling_shared.posts.post_error import PostError
from modeling_shared.posts.values import is_blank

NO_CONFIDENCE = -1.0


def read_verdict(post: Mapping[str, Any]) -> tuple[int, float]:
    """A post's `pseudo_label` (0 real, 1 fake, as everywhere) and `pseudo_confidence`."""
    label = OUR_LABELS.get(post.get("pseudo_label"))
    if label is None:
        raise PostError(f"pseudo_label is fake (1), real (0) or empty, not {post['pseudo_label']!r}")
    confidence = post.get("pseudo_confidence")
    if is_blank(confidence):
        return label, NO_CONFIDENCE
    try:
        number = float(str(confidence))
    except ValueError:
        number = math.nan
    if not 0 <= number <= 1:
        raise PostError(f"pseudo_confidence is from 0 to 1, not {confidence!r}")
    return label, number


def most_confident(verdicts: Tensor, share: float, seed: int) -> Tensor:
    """From (posts, 2) labels and confidences, the labels of the top `share` of verdicts, and -1 for the others.

    The seed orders ties, and verdicts with no confidence.
    """
    labels = verdicts[:, 0].long().cpu()
    confidences = verdicts[:, 1].cpu()
    shuffled = torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed))
    candidates = shuffled[labels[shuffled] != UNLABELLED]
    ranked = candidates[confidences[candidates].argsort(descending=True, stable=True)]
    chosen = ranked[: round(share * len(ranked))]
    trusted = torch.full_like(labels, UNLABELLED)
    trusted[chosen] = labels[chosen]
    return trusted.to(verdicts.device)
