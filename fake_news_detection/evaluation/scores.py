"""A checkpoint's answers on a split, and their metrics: overall, and slice by slice."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from dataset_scripts.copies import copy_units
from dataset_scripts.corpus import Row
from modeling_shared.feature_store import FeatureStore
from modeling_shared.trust import Rule

from ..metrics import compute_intervals, compute_metrics
from ..scoring import answers, predict
from ..training.data import has_near_copy

MAX_SLICES = 20


class Scored(NamedTuple):
    rows: list[Row]
    labels: np.ndarray
    probabilities: np.ndarray
    unsure: np.ndarray
    embeddings: np.ndarray


def score(store: FeatureStore, rows: list[Row], rule: Rule, transductive: bool = False) -> Scored:
    margins, embeddings = predict(store, rows, transductive)
    return Scored(rows, np.array([row.label for row in rows]), *answers(store, rows, margins, rule), embeddings)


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


def _slicings(rows: list[Row], training_rows: list[Row]) -> dict[str, np.ndarray]:
    found = {by: _commonest([getattr(row, by) for row in rows]) for by in ("event", "domain")}
    found["modality"] = [
        "no image" if not r.picture else "text and image" if r.post().text else "no text" for r in rows
    ]
    if training_rows:
        found["near-copy in training"] = ["yes" if has else "no" for has in has_near_copy(rows, training_rows)]
    return {by: np.array(values, dtype=object) for by, values in found.items() if set(values) != {"(none)"}}


def _commonest(values: list[str | None]) -> list[str]:
    kept = dict(Counter(values).most_common(MAX_SLICES))
    return ["(none)" if value is None else value if value in kept else "(the rest)" for value in values]
