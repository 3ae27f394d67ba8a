"""Mixed-Initiative Labeling (section 3.4): which of the LLM's verdicts are trusted."""

import torch
from torch import Tensor

from modeling_shared.posts.post import UNLABELLED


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
