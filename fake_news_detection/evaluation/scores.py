"""The metrics of a checkpoint's answers: overall, and slice by slice."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from dataset_scripts.copies import copy_units, has_near_copy
from dataset_scripts.corpus import Row

from .metrics import compute_intervals, compute_metrics
from .predictions import Scored

MAX_SLICES = 20


def measure(scored: Scored, training_rows: list[Row]) -> dict[str, Any]:
    """The scores and their intervals, overall and for each slice.

    Intervals resample the copies of a picture or text together, since they are right or wrong together.
    """
    units = copy_units(scored.rows)

    def metrics_of(mask: np.ndarray) -> dict[str, Any]:
        arrays = scored.labels[mask], scored.probabilities[mask], scored.unsure[mask]
        return {
            **compute_metrics(*arrays),
            "independent": len(set(units[mask])),
            "intervals": compute_intervals(*arrays, units[mask].tolist()),
        }

    slices = {}
    for attribute, values in _slicings(scored.rows, training_rows).items():
        commonest_first = [value for value, _ in Counter(values).most_common()]
        slices[attribute] = {str(value): metrics_of(values == value) for value in commonest_first}
    overall = metrics_of(np.ones(len(scored.rows), bool))
    return {**overall, "slices": slices}


def _slicings(rows: Sequence[Row], training_rows: list[Row]) -> dict[str, np.ndarray]:
    """For each attribute to slice by, every row's value. An attribute that no row has is left out."""
    slicings = {
        "event": _commonest([row.event for row in rows]),
        "domain": _commonest([row.domain for row in rows]),
        "modality": [_modality(row) for row in rows],
    }
    if training_rows:
        has_copies = has_near_copy(list(rows), training_rows)
        slicings["near-copy in training"] = ["yes" if has_copy else "no" for has_copy in has_copies]
    return {name: np.array(values, dtype=object) for name, values in slicings.items() if set(values) != {"(none)"}}


def _modality(row: Row) -> str:
    if not row.picture:
        return "no image"
    return "text and image" if row.post().text else "no text"


def _commonest(values: list[str | None]) -> list[str]:
    """The values, with all but the MAX_SLICES commonest put under one name."""
    names = {value: value for value, _ in Counter(values).most_common(MAX_SLICES) if value is not None}
    return ["(none)" if value is None else names.get(value, "(the rest)") for value in values]
