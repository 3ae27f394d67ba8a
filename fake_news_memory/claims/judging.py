"""How a post's text stands to a stored claim: by their words first, and by the costly inference model last."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from torch import Tensor

from .inference import Inference
from .stance import mocks, questions, remarks_in
from .texts import Text
from .weights import load_weights
from .wording import has_swapped_words, is_reordered, only_adds_words, quotes

# These were set on training posts (docs/benchmarks.md).
# At this chance that a post is about a claim, it needs no entailment to be taken for more than related.
STRONG_CHANCE = 0.8
MIN_DISPUTE_CHANCE = 0.5
MIN_INFERENCE = 0.5
# A post this near in meaning is about the claim, if the inference model agrees. A translation shares no words.
SAME_MEANING_COSINE = 0.75


class Relation(StrEnum):
    COPY = "copy"
    REPEATS = "repeats"
    DISPUTES = "disputes"
    DIFFERS = "differs"
    RELATED = "related"


@dataclass(frozen=True)
class Pairing:
    """A post, and a claim that it may be about.

    Args:
        passage: the part of the post that is nearest to the claim, and `sentence` the nearest part of that.
    """

    post: Text
    claim: Text
    passage: str
    sentence: str
    chance: float
    cosine: float

    @property
    def is_strong(self) -> bool:
        return self.chance >= STRONG_CHANCE or quotes(self.post, self.claim)

    @property
    def is_near(self) -> bool:
        return self.cosine >= SAME_MEANING_COSINE

    @property
    def has_swapped_words(self) -> bool:
        return has_swapped_words(Text(self.sentence).words, self.claim.words)

    @property
    def premise(self) -> str:
        """Where a sentence quotes the claim, the rest of its passage is remarks, which are judged apart."""
        return self.sentence if quotes(Text(self.sentence), self.claim) else self.passage


class Judge:
    def __init__(self, embed: Callable[[Iterable[str]], Mapping[str, Tensor]]) -> None:
        self.embed = embed
        self.inference = Inference()

    def relations(self, pairings: Sequence[Pairing]) -> list[Relation]:
        disputed = self.are_disputed([(pairing.passage, pairing.claim.plain) for pairing in pairings])
        found = [_by_wording(pairing, is_disputed) for pairing, is_disputed in zip(pairings, disputed, strict=True)]
        open_pairs = [(one.premise, one.claim.plain) for one, known in zip(pairings, found, strict=True) if not known]
        inferred = iter(np.exp(self.inference.log_probabilities(open_pairs)))
        return [
            relation or _by_inference(pairing, is_disputed, next(inferred))
            for pairing, is_disputed, relation in zip(pairings, disputed, found, strict=True)
        ]

    def are_disputed(self, pairs: Sequence[tuple[str, str]]) -> list[bool]:
        """For each (text, claim), whether the text denies, questions or mocks what it is about."""
        remarks = [remarks_in(text, claim) for text, claim in pairs]
        vectors = self.embed(remark for own in remarks for remark in own)
        chances = {text: load_weights().dispute_chances(vector.numpy()) for text, vector in vectors.items()}
        return [
            questions(*pair) or mocks(*pair) or any(chances[remark] >= MIN_DISPUTE_CHANCE for remark in own)
            for pair, own in zip(pairs, remarks, strict=True)
        ]


def _by_wording(pairing: Pairing, is_disputed: bool) -> Relation | None:
    """None where only inference can tell."""
    if is_reordered(pairing.post.words, pairing.claim.words):
        return Relation.DIFFERS
    if pairing.is_strong and is_disputed:
        return Relation.DISPUTES
    return None


def _by_inference(pairing: Pairing, is_disputed: bool, probabilities: np.ndarray) -> Relation:
    entailment, _, contradiction = probabilities
    if contradiction >= MIN_INFERENCE and (pairing.is_strong or pairing.is_near):
        is_negated = only_adds_words(pairing.premise, pairing.claim.plain) and not pairing.has_swapped_words
        return Relation.DISPUTES if is_disputed or is_negated else Relation.DIFFERS
    if entailment < MIN_INFERENCE and not pairing.is_strong:
        return Relation.RELATED
    if is_disputed:
        return Relation.DISPUTES
    if entailment < MIN_INFERENCE and pairing.has_swapped_words:
        return Relation.DIFFERS
    return Relation.REPEATS
