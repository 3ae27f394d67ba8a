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
    # Three standard errors above chance, so that a small dataset does not show shortcuts by luck.
    standard_error = np.sqrt((1 / np.bincount(labels)).sum()) / 4
    threshold = max(MIN_BALANCED_ACCURACY, 0.5 + 3 * standard_error)
    scores = {name: _balanced_accuracy(values, labels) for name, values in _candidates(rows).items()}
    best_first = sorted(scores.items(), key=lambda item: -item[1])
    return [{"by": name, "balanced_accuracy": round(score, 3)} for name, score in best_first if score >= threshold]


def _candidates(rows: Sequence[Row]) -> dict[str, list[Any]]:
    """Each property to try, with its value for every row."""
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
    column_names = dict.fromkeys(name for row in rows for name in (*row.columns, *row.unstored))
    for name in column_names:
        values = [row.unstored.get(name, row.columns.get(name)) for row in rows]
        if name not in TEACHER_FEATURES and all(isinstance(value, Hashable) for value in values):
            candidates[f"column {name}"] = values
    return candidates


def _balanced_accuracy(values: list[Any], labels: np.ndarray) -> float:
    """Look each value's label up in one random half of the rows, and score the other half; then swap."""
    codes = number_alike([str(value) for value in _binned(values)])
    half = np.random.default_rng(0).permutation(len(labels)) % 2 == 0
    # Signed, and weighted so that both labels count the same.
    evidence = np.where(labels == 1, 1 / labels.sum(), -1 / (1 - labels).sum())
    guesses = np.zeros(len(labels))
    for fitted in (half, ~half):
        held_out = ~fitted
        evidence_by_code = np.bincount(codes[fitted], weights=evidence[fitted], minlength=len(labels))
        guesses[held_out] = np.sign(evidence_by_code[codes[held_out]])
    return float(0.5 + (guesses @ evidence) / 4)


def _binned(values: list[Any]) -> list[Any]:
    """Numbers with many values, as the tenth that each falls in."""
    try:
        numbers = np.array([np.nan if is_blank(value) else float(value) for value in values])
    except (TypeError, ValueError, OverflowError):
        return values
    if len(np.unique(numbers)) <= 20:
        return values
    deciles = np.nanquantile(numbers, np.arange(1, 10) / 10)
    bins = np.digitize(numbers, deciles)
    return np.where(np.isnan(numbers), -1, bins).tolist()
