"""Draw rows so that a viral picture or text counts as one post."""

import numpy as np

from dataset_scripts.copies import copy_units
from dataset_scripts.corpus import Row

VALIDATION_COPIES = 6


def few_copies(rows: list[Row]) -> list[Row]:
    """For validation. Copies are weighed as one post, so a few of them tell as much as all."""
    drawn = draw_copies(copy_units(rows), VALIDATION_COPIES, np.random.default_rng(0), repeat=False)
    return [rows[i] for i in drawn.tolist()]


def draw_copies(units: np.ndarray, count: int, rng: np.random.Generator, repeat: bool) -> np.ndarray:
    """Up to `count` random rows of each unit of copies; 0 for all. With `repeat`, a small unit makes up the number."""
    shuffled = rng.permutation(len(units))
    if not count:
        return shuffled
    by_unit = shuffled[np.argsort(units[shuffled], kind="stable")]
    _, starts, sizes = np.unique(units[by_unit], return_index=True, return_counts=True)
    if repeat:  # No more often than the mean unit has rows, so that distinct posts come once an epoch.
        count = min(count, round(len(units) / len(sizes)))
    drawn = []
    for turn in range(min(count, sizes.max())):
        rows = by_unit[starts + turn % sizes]
        if not repeat:
            rows = rows[turn < sizes]
        drawn.append(rows)
    return np.concatenate(drawn)


def draw_by_weight(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row as many times as its weight, rounded up or down by chance; in random order."""
    counts = (weights + rng.random(len(weights))).astype(int)
    drawn = np.repeat(np.arange(len(weights)), counts)
    return rng.permutation(drawn)
