"""An LLM's verdict on a post, and how far it moves the model's log-odds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..posts.label_words import LABEL_WORDS, spelling_of
from ..posts.post import FAKE, REAL, UNLABELLED
from ..posts.post_error import PostError
from ..posts.values import is_blank
from .unsure_rule import NEVER_SURE

NO_CONFIDENCE = -1.0
NO_VERDICT = (UNLABELLED, NO_CONFIDENCE)
HIGHEST_CONFIDENCE = 0.9999
_VERDICT_SPELLINGS = LABEL_WORDS | {"1": FAKE, "0": REAL}

Verdict = tuple[int, float]


@dataclass(frozen=True)
class VerdictWeights:
    """What a checkpoint has learned of one teacher. For a post with a verdict, s = 1 for fake and -1 for real:

        log-odds' = own_weight log-odds + s (reliability + confidence_weight (logit(c) - usual_logit)) + bias

    Args:
        unsure_below: the threshold on the score of such a post.
        teacher: its name, if one named model gave all the verdicts; `prompt` and `with_images` are how it was asked.
    """

    reliability: float
    confidence_weight: float = 0.0
    usual_logit: float = 0.0
    own_weight: float = 1.0
    bias: float = 0.0
    unsure_below: float = NEVER_SURE
    teacher: str | None = None
    prompt: str | None = None
    with_images: bool = False

    def evidence(self, verdicts: np.ndarray) -> np.ndarray:
        """The middle term, from (posts, 2) labels and confidences. A verdict with no confidence has the usual one."""
        labels, confidences = verdicts.T
        excess = np.nan_to_num(confidence_logits(confidences) - self.usual_logit)
        return np.where(labels == FAKE, 1, -1) * (self.reliability + self.confidence_weight * excess)

    def weigh(self, log_odds: np.ndarray, verdicts: np.ndarray) -> np.ndarray:
        weighed = self.own_weight * log_odds + self.evidence(verdicts) + self.bias
        return np.where(verdicts[:, 0] == UNLABELLED, log_odds, weighed)

    def is_from(self, teacher: str) -> bool:
        return self.teacher is not None and self.teacher.casefold() == teacher.casefold()


def confidence_logits(confidences: np.ndarray) -> np.ndarray:
    """NaN where there is none. One under a half counts as a half."""
    clipped = confidences.clip(0.5, HIGHEST_CONFIDENCE)
    return np.where(confidences == NO_CONFIDENCE, np.nan, np.log(clipped / (1 - clipped)))


def read_verdict(post: Mapping[str, Any]) -> Verdict:
    """A post's `pseudo_label` (0 real, 1 fake, as everywhere) and `pseudo_confidence`."""
    given = post.get("pseudo_label")
    label = UNLABELLED if is_blank(given) else _VERDICT_SPELLINGS.get(spelling_of(given))
    if label is None:
        raise PostError(f"pseudo_label is fake (1), real (0) or empty, not {given!r}")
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
