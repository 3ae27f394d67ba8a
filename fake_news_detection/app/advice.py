"""A result in a desk's words: what to do, why, and the fact-checks behind it."""

from collections.abc import Sequence
from typing import Any

from modeling_shared.pipeline_detector import Result

from .standing import Standing

_RELATIONS = {
    "copy": "is a copy of",
    "repeats": "repeats",
    "disputes": "denies or questions",
    "differs": "differs in part from",
    "related": "is on the same subject as",
}
_MATCHES = {
    "text": "by its text",
    "image": "by its picture",
    "both": "by its text and picture",
    "image_text": "by the words in a picture",
}


def advise(result: Result | None, verdicts: Sequence[Standing]) -> dict[str, Any]:
    """For a post with these verdicts on it: a "tone" of "fake", "real" or "unsure", a "headline", and "why"."""
    tone, headline, why = _by_verdicts(verdicts) if verdicts else _by_result(result)
    own = {verdict.id for verdict in verdicts}
    evidence = _dissent_first(result["evidence"]) if result else []
    checks = [entry | {"standing": _standing(entry)} for entry in evidence if entry["id"] not in own]
    own_verdicts = [verdict._asdict() for verdict in verdicts]
    return {"tone": tone, "headline": headline, "why": why, "verdicts": own_verdicts, "checks": checks}


def _by_verdicts(verdicts: Sequence[Standing]) -> tuple[str, str, str]:
    if len({verdict.label for verdict in verdicts}) > 1:
        return "unsure", "Decide between the verdicts", "The verdicts on this post disagree. Your mark corrects them."
    return verdicts[0].label, f"Marked {verdicts[0].label}", "This post has been checked. There is nothing to do."


def _by_result(result: Result | None) -> tuple[str, str, str]:
    if result is None:
        return "unsure", "Not ranked yet", "You can read it and mark it meanwhile."
    if "error" in result:
        return "unsure", "Check it: it could not be scored", f"You can still mark it. The cause: {result['error']}."
    label = result["label"]
    evidence = result["evidence"]
    if not result["unsure"] and evidence:
        deciding = next(entry for entry in evidence if entry["label"] == label)
        return label, f"Known {label}: no check is needed", f"It {_standing(deciding)}."
    if not result["unsure"]:
        return label, f"Very likely {label}", "The model has seldom been wrong at this score. It has checked no facts."
    if evidence:
        why = f"It {_standing(evidence[0])}."
        if {"fake", "real"} <= {entry["label"] for entry in evidence}:
            why += " The verdicts that it matches disagree."
        return "unsure", "Check it against the earlier verdict", why
    chance = f"{result['fake_probability']:.0%}"
    return "unsure", "Check it", f"No earlier verdict matches it. The model guesses at a {chance} chance of fake."


def _standing(entry: dict[str, Any]) -> str:
    """As in "repeats a post that was rated False (matched by its text)"."""
    shows_picture = entry["relation"] == "related" and entry["match"] in ("image", "both")
    relation = "has other words with the picture of" if shows_picture else _RELATIONS[entry["relation"]]
    outcome = f"rated “{entry['rating']}”" if entry["rating"] else f"marked {entry['label']}"
    return f"{relation} a post that was {outcome} (matched {_MATCHES[entry['match']]})"


def _dissent_first(evidence: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The best of each label comes first, so that one dissenting verdict does not hide behind many that agree."""
    best = {entry["label"]: entry["id"] for entry in reversed(evidence)}
    return sorted(evidence, key=lambda entry: entry["id"] != best[entry["label"]])
