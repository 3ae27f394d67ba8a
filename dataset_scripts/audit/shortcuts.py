"""What would let a model score well without judging the post: a property or a column that tells the label."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from modeling_shared.posts.post import HAN, UNLABELLED
from modeling_shared.posts.values import is_blank

from ..copies import number_alike
from ..corpus import Row
from ..schema import TEACHER_FEATURES

MIN_ROWS = 20
MIN_BALANCED_ACCURACY = 0.6

_HAN = re.compile(f"[{HAN}]")


def find_shortcuts(rows: Sequence[Row]) -> list[dict[str, Any]]:
    """The properties that predict the label alone, with their balanced accuracy on rows they were not fitted on."""
    rows = [row for row in rows if row.label != UNLABELLED]
    labels = np.array([row.label for row in rows])
    if len(rows) < MIN_ROWS or len(set(labels)) < 2:
        return []
    candidates: dict[str, list[Any]] = {
        "image presence": [row.picture is not None for row in rows],
        "text presence": [not is_blank(row.text) for row in rows],
        "text length": [len(row.text) for row in rows],
        "link presence": ["http" in row.text for row in rows],
        "Chinese script": [bool(_HAN.search(row.text)) for row in rows],
        "id length": [len(row.id) for row in rows],
        "id prefix": [row.id.rstrip("0123456789_-") for row in rows],
        "event": [row.event for row in rows],
        "domain": [row.domain for row in rows],
    }
    for name in dict.fromkeys(name for row in rows for name in (*row.columns, *row.unstored)):
        values = [row.unstored.get(name, row.columns.get(name)) for row in rows]
        if name not in TEACHER_FEATURES and all(isinstance(value, Hashable) for value in values):
            candidates[f"column {name}"] = values
    # Three standard errors above chance, so that a small dataset does not show shortcuts by luck.
    threshold = max(MIN_BALANCED_ACCURACY, 0.5 + 0.75 * np.sqrt((1 / np.bincount(labels)).sum()))
    scores = {name: _balanced_accuracy(values, labels) for name, values in candidates.items()}
    found = [{"by": name, "balanced_accuracy": round(score, 3)} for name, score in scores.items() if score >= threshold]
    return sorted(found, key=lambda one: -scores[str(one["by"])])


def _balanced_accuracy(values: list[Any], labels: np.ndarray) -> float:
    """Look each value's label up in one random half of the rows, and score the other half; then swap."""
    codes = number_alike([str(value) for value in _binned(values)])
    half = np.random.default_rng(0).permutation(len(labels)) % 2 == 0
    evidence = np.where(labels == 1, 1 / labels.sum(), -1 / (1 - labels).sum())
    guesses = np.zeros(len(labels))
    for fitted in (half, ~half):
        guesses[~fitted] = np.sign(np.bincount(codes[fitted], evidence[fitted], len(labels))[codes[~fitted]])
    return float(0.5 + (guesses @ evidence) / 4)


def _binned(values: list[Any]) -> list[Any]:
    """Numbers with many values, as the tenth that each falls in."""
    try:
        numbers = np.array([np.nan if is_blank(value) else float(value) for value in values])
    except (TypeError, ValueError, OverflowError):
        return values
    if len(np.unique(numbers)) <= 20:
        return values
    return np.where(
        np.isnan(numbers), -1, np.digitize(numbers, np.nanquantile(numbers, np.arange(1, 10) / 10))
    ).tolist()
