"""When to leave a post to a person: it is unlike the training posts, or its score was often wrong on validation."""

import re
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from .features import FEATURES
from .posts import HAN

TARGET_ERROR = 0.1
# Of validation, the share that is within a limit on the distance from training.
FAMILIAR_SHARE = 0.975
# However good the others are, a post is not decided if its own chance of being wrong is this many times the target.
WORST_POST = 2.5
# No score reaches it, so every post is unsure.
NEVER_SURE = 1.01
KIND_OF = {"text": "topic", "image": "picture"}

# A checkpoint's `words` depend on these. Mentions and hashtags are no language's words.
WORD_BITS = 2**20
_WORD = re.compile(rf"[@#][a-z0-9_]+|([{HAN}]|[^\W\d_{HAN}]+)")

# For each kind of distance from training, the limits for a post that leans real and for one that leans fake.
Limits = dict[str, list[float]]


class Trust(nn.Module):
    """What training and validation were like. It holds no post: only these, each of them optional.

    words: a bit for the hash of each word that several training posts have.
    <feature>_mean, <feature>_centres: of the training posts' embeddings, and of clusters of them.
    outcomes: (posts, 3), the calibrated margin, label and weight of each familiar validation post.
    """

    def __init__(self, shapes: Mapping[str, list[int]]) -> None:
        super().__init__()
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.uint8 if name == "words" else None))

    def distances(self, texts: Sequence[str], posts: Sequence[Mapping[str, Tensor]]) -> dict[str, np.ndarray]:
        """How far each post is from training, by kind; NaN where it has nothing of that kind.

        language: the share of its words that are unknown. topic, picture: 1 - cosine to the nearest cluster's centre.
        """
        held, found = dict(self.named_buffers()), {}
        if "words" in held:
            bits = held["words"].cpu().numpy()
            known = (bits[hashes // 8] >> hashes % 8 & 1 for hashes in map(hash_words, texts))
            # Two known words are added, so that one name does not make a short post foreign.
            found["language"] = np.array([(1 - one).sum() / (len(one) + 2) if len(one) else np.nan for one in known])
        for name, (_, modality) in FEATURES.items():
            if f"{name}_centres" in held:
                found[KIND_OF[modality]] = distances = np.full(len(posts), np.nan)
                if having := [number for number, post in enumerate(posts) if name in post]:
                    mean, centres = held[f"{name}_mean"].float(), held[f"{name}_centres"].float()
                    vectors = torch.stack([embedding(posts[number], name) for number in having]).to(mean.device)
                    distances[having] = (1 - (normalize(vectors - mean) @ centres.T).amax(1)).cpu().numpy()
        return found


def hash_words(text: str) -> np.ndarray:
    words = filter(None, _WORD.findall(text.casefold()))
    return np.array([zlib.crc32(word.encode()) % WORD_BITS for word in words], dtype=np.int64)


def embedding(post: Mapping[str, Tensor], name: str) -> Tensor:
    """Of unit length: the mean of a text's tokens, or a picture's class token."""
    return normalize(post[name].float().mean(0) if FEATURES[name].modality == "text" else post[name][0].float(), dim=0)


def unfamiliar_kinds(distances: Mapping[str, np.ndarray], limits: Limits, margins: np.ndarray) -> list[list[str]]:
    return [
        [kind for kind, pair in limits.items() if distances[kind][post] > pair[is_fake]]
        for post, is_fake in enumerate((margins > 0).tolist())
    ]


def margins_of(logits: Tensor) -> np.ndarray:
    """The fake logit less the real one."""
    return logits.float().diff()[:, 0].cpu().double().numpy()


class Rule(NamedTuple):
    """From a calibrated margin to an answer."""

    shift: float
    unsure_below: float

    def apply(self, margins: np.ndarray, unfamiliar: Sequence[list[str]]) -> tuple[np.ndarray, np.ndarray]:
        """Each post's probability of being fake, and whether it is unsure."""
        probabilities = _sigmoid(margins + self.shift)
        scores = np.maximum(probabilities, 1 - probabilities)
        return probabilities, (scores < self.unsure_below) | (scores == 0.5) | np.array([*map(bool, unfamiliar)], bool)


def choose_rule(outcomes: np.ndarray, target_error: float, fake_share: float | None = None, seen: float = 0.5) -> Rule:
    """The rule that decides the most validation posts with at most `target_error` of them wrong.

    With `fake_share`, they are first weighed to it from the share `seen` in calibration, and Bayes' rule shifts the
    margins to match.
    """
    for name, value in {"target_error": target_error, "fake_share": fake_share}.items():
        if value is not None and not 0 < value < 1:
            raise ValueError(f"{name} is a share between 0 and 1, such as 0.05, not {value}")
    (margins, labels, weights), shift = outcomes.astype(np.float64).T, 0.0
    if fake_share is not None:
        real, fake = (1 - fake_share) / (1 - seen), fake_share / seen
        weights, shift = weights * np.where(labels, fake, real), float(np.log(fake / real))
    if len(set(labels)) < 2:  # Always giving one answer would look perfect.
        return Rule(shift, NEVER_SURE)
    order = np.argsort(-np.abs(margins + shift), kind="stable")
    margins, labels, weights = margins[order] + shift, labels[order], weights[order]
    scores = _sigmoid(np.abs(margins))
    # The added 1 is the conformal correction: a short run of right answers may be luck.
    error = ((((margins > 0) != labels) * weights).cumsum() + 1) / (weights.cumsum() + 1)
    enough = np.flatnonzero((error <= target_error) & (np.diff(scores, append=0) < 0))
    return Rule(shift, max(float(scores[enough[-1]]), 1 - WORST_POST * target_error) if len(enough) else NEVER_SURE)


def _sigmoid(margins: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -margins))
