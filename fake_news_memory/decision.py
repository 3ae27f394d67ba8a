"""The one rule that turns a post's matches into its result."""

from collections.abc import Sequence
from typing import Any

from .claims.judging import Relation
from .found import Found
from .matches import Match

# The probability of a post's label. These order a queue; they are not measured frequencies.
SURE = 0.99
LIKELY = 0.8
CONFLICTING = 0.6
# Each is a result's `unsure_reason`.
VERDICTS_DISAGREE = "The verdicts on this post disagree. Correct or remove the wrong one."
NO_COPY = "It matches a verdict, but is no copy of it. Compare the two; a verdict on this post then settles its copies."
UNREAD_PICTURE = (
    "Its text matches a verdict, but its picture could not be read. Give the picture again, or compare them."
)


def revise_result(result: dict[str, Any], found: Found) -> None:
    """Give a model's result, or its error, what the memory found for the post."""
    if found.image_text:
        result["image_text"] = found.image_text
    if found.problems and "error" not in result:
        result["warnings"].append(f"matched without its picture: {found.problems[0]}")
    matches = found.evidence()
    if not matches:
        return
    result["evidence"] = [match.describe() for match in matches]
    result.update(decide(matches, result["fake_probability"]))
    if "error" in result:
        result["warnings"].append(f"the memory alone decided: {result.pop('error')}")
        if found.problems:
            result.update(unsure=True, unsure_reason=UNREAD_PICTURE)


def decide(matches: Sequence[Match], model_probability: float | None) -> dict[str, Any]:
    """The "label", "score", "fake_probability", "unsure" and "unsure_reason" of a post with these matches, best first.

    Copies decide, whatever else matches. Otherwise a verdict can only raise the model's probability, and the post is
    left to a person unless it is a fake's very words.
    """
    probability = 0.5 if model_probability is None else model_probability
    copies = [match for match in matches if match.relation == Relation.COPY and match.label]
    if copies:
        is_sure = len({match.label for match in copies}) == 1
        score = SURE if is_sure else CONFLICTING
        return _result(
            score if copies[0].label == "fake" else round(1 - score, 2), None if is_sure else VERDICTS_DISAGREE
        )

    fakes = [match for match in matches if match.label == "fake" and match.is_about_the_post]
    reals = [match for match in matches if match.label == "real" and match.is_about_the_post]
    if all(_is_outranked(fake, reals, matches) for fake in fakes):
        return _result(probability, NO_COPY)
    if not reals and any(match.is_sure for match in fakes):
        return _result(SURE, None)
    return _result(max(probability, LIKELY), NO_COPY)


def _is_outranked(fake: Match, reals: Sequence[Match], matches: Sequence[Match]) -> bool:
    """Whether the post is nearer to a real one, which the fake only resembles. That must explain the same pictures."""
    nearer = [real for real in reals if matches.index(real) < matches.index(fake)]
    return any(real.says_the_same and fake.pictures_concerned <= real.pictures_concerned for real in nearer)


def _result(fake_probability: float, unsure_reason: str | None) -> dict[str, Any]:
    return {
        "label": "fake" if fake_probability > 0.5 else "real",
        "score": max(fake_probability, 1 - fake_probability),
        "fake_probability": fake_probability,
        "unsure": unsure_reason is not None,
        "unsure_reason": unsure_reason,
    }
