"""A verdict that a post matched, and what its matches do to the post's result."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .claims.comparing import Likeness

MAX_EVIDENCE = 10
# How sure a matched post is of its label. These order a queue; they are not measured frequencies.
SCORES = {"certain": 0.99, "likely": 0.8, "conflicting": 0.6}


@dataclass(frozen=True)
class Match:
    verdict: Any  # A row of the store.
    picture: float  # Similarities; 0 where that side does not match.
    text: float
    claim: Likeness
    has_other_picture: bool

    @property
    def kind(self) -> str:
        return "both" if self.picture and self.text else "image" if self.picture else "text"

    @property
    def similarity(self) -> float:
        return (self.picture + self.text) / 2 if self.kind == "both" else self.picture + self.text

    @property
    def is_certain(self) -> bool:
        """One photo can carry a true caption and a false one, so a picture settles nothing under another claim.

        A fake stays one when it is reworded, but one word or another picture can make a real post false.
        """
        if self.verdict["label"] == "real":
            return self.claim == Likeness.SAME and not self.has_other_picture
        return self.claim >= Likeness.REWORDED or (bool(self.picture) and self.claim == Likeness.SAME_PHRASE)

    def describe(self) -> dict[str, Any]:
        own = {name: self.verdict[name] for name in ("note", "link", "date", "text")}
        found = {"similarity": round(self.similarity, 3), "match": self.kind}
        return {"id": self.verdict["id"], "label": self.verdict["label"], **found, **own}


def best_matches(matches: Iterable[Match]) -> list[Match]:
    """Best first, and of equals the latest. Where the verdicts conflict, both labels are among them."""

    def rank(match: Match) -> tuple:
        strength = (match.is_certain, bool(match.picture), round(match.similarity, 2))
        return *strength, match.verdict["date"], match.verdict["number"]

    ranked = sorted(matches, key=rank, reverse=True)
    best, dissent = ranked[:MAX_EVIDENCE], _dissent(ranked)
    return [*best[:-1], dissent[0]] if dissent and not _dissent(best) else best


def decide(matches: list[Match]) -> dict[str, Any]:
    """The part of a result that follows the best match."""
    standing = "conflicting" if _dissent(matches) else "certain" if any(m.is_certain for m in matches) else "likely"
    label, score = matches[0].verdict["label"], SCORES[standing]
    fake_probability = score if label == "fake" else round(1 - score, 2)
    return {"label": label, "score": score, "fake_probability": fake_probability, "unsure": standing != "certain"}


def _dissent(matches: list[Match]) -> list[Match]:
    return [match for match in matches if match.verdict["label"] != matches[0].verdict["label"]]
