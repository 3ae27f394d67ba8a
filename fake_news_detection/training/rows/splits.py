"""The rows that a run trains, validates and tests on, from one dataset or several."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from dataset_scripts.copies import Copies, copy_weights, has_near_copy
from dataset_scripts.corpus import SPLITS, Corpus, Row
from dataset_scripts.splits import VALIDATION_SIZE, draw_groups
from dataset_scripts.teacher.prompts import count_han
from modeling_shared.posts.post import LABELS, UNLABELLED

from .stand_in import can_validate, guessed_rows, has_enough_people

logger = logging.getLogger(__name__)

# A language with fewer of one label cannot be evened out: a handful would stand for half of it.
MIN_TO_BALANCE = 10

Splits = dict[str, list[Row]]


def usable_splits(
    corpus: Corpus, train_on_unlabelled: bool = False, stand_in: bool = False, others: Sequence[Row] = ()
) -> Splits:
    """The labelled rows of each split. A dataset with no validation split gets one, drawn by group from train.

    With `stand_in`, the teacher's verdicts may label training rows that no person has, here or among `others`.
    """
    splits = {name: [row for row in corpus.split(name) if row.label != UNLABELLED] for name in SPLITS}
    unlabelled = [row for row in corpus.split("train") if row.label == UNLABELLED]
    elsewhere = [row for row in others if row.label != UNLABELLED and row.split != "test"]
    guessed = guessed_rows(unlabelled, splits["train"] + elsewhere, splits["validation"]) if stand_in else []
    if guessed:
        logger.info("%d unlabelled rows take the teacher's verdict for their label", len(guessed))
        splits["train"] += guessed
        if not has_enough_people(splits["train"] + splits["validation"]):
            splits |= {"train": splits["train"] + splits["validation"], "validation": []}
    elif train_on_unlabelled:
        splits["train"] = corpus.split("train")
    unused = len(corpus.rows) - sum(map(len, splits.values()))
    if unused:
        logger.info("%d unlabelled rows are not used", unused)
    if splits["train"] and not splits["validation"]:
        groups = Copies(splits["train"]).groups
        splits["train"], splits["validation"] = hold_out(splits["train"], groups, seed=0)
    check_splits(splits)
    return splits


def hold_out(rows: list[Row], groups: np.ndarray, seed: int) -> tuple[list[Row], list[Row]]:
    """Rows to train on, and whole groups of labelled ones to validate on."""
    is_judge = can_validate(rows)
    labels = np.where(is_judge, [row.label for row in rows], UNLABELLED)
    held = draw_groups(labels, copy_weights(rows), groups, VALIDATION_SIZE, np.random.default_rng(seed))
    return pick(rows, ~held), pick(rows, held & is_judge)


def pick(rows: Sequence[Row], mask: np.ndarray) -> list[Row]:
    return [rows[i] for i in np.flatnonzero(mask).tolist()]


def join_splits(parts: Mapping[str, Splits]) -> Splits:
    """Join the datasets' splits. If there are several, weigh the rows, and train on no near-copy of a held-out post."""
    joined = {split: [row for part in parts.values() for row in part[split]] for split in SPLITS}
    if len(parts) == 1:
        return joined
    for name, part in parts.items():
        for rows in part.values():
            for row in rows:
                row.dataset = name
    copied = has_near_copy(joined["train"], joined["validation"] + joined["test"])
    logger.info("%d training rows are not used: they are near-copies of validation or test posts", copied.sum())
    joined["train"] = pick(joined["train"], ~copied)
    for split in ("train", "validation"):
        weigh(joined[split])
    return joined


def weigh(rows: list[Row]) -> None:
    """Set the rows' weights so that a dataset counts by the square root of its size, or a large one would dominate."""
    weights = copy_weights(rows)
    _, dataset_of = np.unique([row.dataset for row in rows], return_inverse=True)
    dataset_sizes = np.bincount(dataset_of, weights)
    factors = dataset_sizes[dataset_of] ** -0.5
    factors = factors * weights.sum() / (weights @ factors)  # The total weight stays as it was.
    for row, factor in zip(rows, factors, strict=True):
        row.weight *= float(factor)


def even_weights(rows: list[Row]) -> np.ndarray:
    """The rows' weights; in a mix of datasets, changed so that each language is half fake.

    Datasets differ in both, and a model that can tell the language would take it for the label.
    """
    weights = copy_weights(rows)
    if len({row.dataset for row in rows}) <= 1:
        return weights
    labels = np.array([row.label for row in rows])
    is_chinese = np.array([bool(count_han(row.text)) for row in rows])
    for language in (is_chinese, ~is_chinese):
        masks = [language & (labels == label) for label in range(len(LABELS))]
        totals = [weights[mask].sum() for mask in masks]
        if min(totals) < MIN_TO_BALANCE:
            continue
        for mask, total in zip(masks, totals, strict=True):
            weights[mask] *= np.mean(totals) / total
    return weights


def check_splits(splits: Splits) -> None:
    for number, name in enumerate(LABELS):
        if not any(row.label == number for row in splits["train"]):
            raise ValueError(
                f"the training split has no post labelled {name}, by a person or by `annotate --task verdict`"
            )
    if not splits["validation"]:
        raise ValueError("there are too few distinct posts to hold some out for validation")
