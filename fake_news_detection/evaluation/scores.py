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
    """Intervals resample the copies of a picture or text together, since they are right or wrong together."""
    units = copy_units(scored.rows)

    def metrics_of(mask: np.ndarray) -> dict[str, Any]:
        arrays = scored.labels[mask], scored.probabilities[mask], scored.unsure[mask]
        return {
            **compute_metrics(*arrays),
            "independent": len(set(units[mask])),
            "intervals": compute_intervals(*arrays, units[mask].tolist()),
        }

    slices = {
        by: {str(value): metrics_of(values == value) for value, _ in Counter(values).most_common()}
        for by, values in _slicings(scored.rows, training_rows).items()
    }
    return {**metrics_of(np.ones(len(scored.rows), bool)), "slices": slices}


def _slicings(rows: Sequence[Row], training_rows: list[Row]) -> dict[str, np.ndarray]:
    found = {by: _commonest([getattr(row, by) for row in rows]) for by in ("event", "domain")}
    found["modality"] = [
        "no image" if not r.picture else "text and image" if r.post().text else "no text" for r in rows
    ]
    if training_rows:
        found["near-copy in training"] = ["yes" if has else "no" for has in has_near_copy(list(rows), training_rows)]
    return {by: np.array(values, dtype=object) for by, values in found.items() if set(values) != {"(none)"}}


def _commonest(values: list[str | None]) -> list[str]:
    kept = dict(Counter(values).most_common(MAX_SLICES))
    return ["(none)" if value is None else value if value in kept else "(the rest)" for value in values]
