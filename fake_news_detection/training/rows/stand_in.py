"""Let a teacher's verdicts stand in for the labels that a desk does not have yet."""

from collections import Counter
from dataclasses import replace

import numpy as np

from dataset_scripts.copies import has_near_copy
from dataset_scripts.corpus import Row
from modeling_shared.posts.post import LABELS, UNLABELLED

# Beside a person's label, which counts 1.
GUESS_WEIGHT = 0.2
MIN_TO_VALIDATE = 10


def guessed_rows(unlabelled: list[Row], train: list[Row], validation: list[Row]) -> list[Row]:
    """The unlabelled rows with their verdicts for labels, if those outnumber the labelled `train` rows; else none.

    A copy of a post that a person has labelled is left out, so that the teacher cannot outvote them.
    """
    judged = [row for row in unlabelled if "pseudo_label" in row.columns]
    if len(judged) <= len(train):
        return []
    is_copy = has_near_copy(judged, train + validation)
    weight = GUESS_WEIGHT if train else 1.0
    return [
        replace(row, label=row.columns["pseudo_label"], is_guess=True, weight=weight)
        for row, is_settled in zip(judged, is_copy, strict=True)
        if not is_settled
    ]


def has_enough_people(rows: list[Row]) -> bool:
    """Whether people have labelled enough of these rows to validate on."""
    counts = Counter(row.label for row in rows if not row.is_guess)
    return all(counts[label] >= MIN_TO_VALIDATE for label in range(len(LABELS)))


def can_validate(rows: list[Row]) -> np.ndarray:
    """A mask of the rows that people labelled. Where those are too few, the teacher's rows are in it too."""
    is_labelled = np.array([row.label != UNLABELLED for row in rows])
    is_guess = np.array([row.is_guess for row in rows])
    return is_labelled & ~is_guess if has_enough_people(rows) else is_labelled
