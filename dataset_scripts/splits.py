"""Assign rows to train, validation and test."""

import numpy as np

from modeling_shared.posts.post import LABELS, UNLABELLED

from .copies import copy_weights, number_alike
from .corpus import Corpus, Row
from .times import read_times

STRATEGIES = ("auto", "grouped", "event", "time", "random")
TEST_SIZE = 0.2
VALIDATION_SIZE = 0.15
# A split may take this many times its share of the rows, or of a label's groups, to reach its share of the weight.
MAX_EXCESS = 2


def assign_splits(
    rows: list[Row], groups: np.ndarray, strategy: str, seed: int, test_size: float, validation_size: float
) -> str:
    """Set each row's split, and say how. `groups` are the copies; `validation_size` is a share of what test leaves.

    "auto" keeps the source's own splits and makes those that it lacks, as "grouped" does.
    """
    if not (0 <= test_size < 1 and 0 <= validation_size < 1):
        raise ValueError("--test-size and --validation-size are shares, from 0 up to 1")
    given = {row.split for row in rows if row.split} if strategy == "auto" else set()
    for row in rows:
        if not given or row.split is None:
            row.split = "train"
    shares = {"test": test_size, "validation": validation_size}
    shares = {split: share for split, share in shares.items() if share and split not in given}
    units = _events(rows, needed=1 + len(shares)) if strategy == "event" else groups
    times = read_times(rows) if strategy == "time" else None
    labels = np.array([row.label for row in rows])

    rng = np.random.default_rng(seed)
    for split, share in shares.items():
        pool = np.flatnonzero([row.split == "train" for row in rows])
        weights = copy_weights([rows[i] for i in pool])
        if times is not None:
            is_chosen = _latest(times[pool], weights, share)
        elif strategy == "random" and split == "test":
            is_chosen = draw_groups(labels[pool], np.ones(len(pool)), pool, share, rng)
        else:
            is_chosen = draw_groups(labels[pool], weights, units[pool], share, rng)
        if split == "validation":  # A copy of a training post would flatter it, whatever its event or time.
            is_chosen &= ~np.isin(groups[pool], groups[pool[~is_chosen]])
        if strategy in ("event", "time") and not is_chosen.any():
            raise ValueError(f"a split by {strategy} leaves no {split} rows; use --split grouped, or --{split}-size 0")
        for i in pool[is_chosen]:
            rows[i].split = split

    if given and shares:
        return f"the source's own; {' and '.join(reversed(shares))} drawn from train by group, seed {seed}"
    if given:
        return "the source's own"
    if strategy == "time":
        return "by time"
    return f"{'grouped' if strategy == 'auto' else strategy}, seed {seed}"


def has_own_validation(corpus: Corpus) -> bool:
    """Whether the source or the user chose its validation rows. Those that we drew by group are nobody's choice."""
    how = corpus.about.get("split", "")
    is_drawn_by_group = how.startswith(("grouped", "random")) or "validation" in how
    return bool(corpus.split("validation")) and not is_drawn_by_group


def draw_groups(
    labels: np.ndarray, weights: np.ndarray, groups: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """A mask of whole groups that holds about `share` of each label's weight.

    However uneven the groups are, a label that is in two or more of them is on both sides.
    """
    _, groups = np.unique(groups, return_inverse=True)
    sizes = _label_weights(labels, weights, groups)
    has_label = sizes > 0
    candidates = np.flatnonzero(has_label.any(1))
    if len(candidates) < 2:
        return np.zeros(len(labels), dtype=bool)
    row_counts = np.bincount(groups, labels != UNLABELLED)
    quota = share * sizes.sum(0)
    group_counts = has_label.sum(0)
    must_stay = np.clip(group_counts - 1, 1, 2)  # One to train on, and one for the next split.
    most_groups = np.minimum(np.ceil(MAX_EXCESS * share * group_counts), group_counts - must_stay).clip(0)
    most_rows = MAX_EXCESS * max(1, share * row_counts.sum())

    costs = np.column_stack([sizes, has_label, row_counts])
    room = np.array([*np.maximum(quota, 1), *most_groups, most_rows]) + 0.01
    is_chosen = np.zeros(len(sizes), dtype=bool)
    for group in rng.permutation(candidates):
        if (costs[group] <= room).all():
            room -= costs[group]
            is_chosen[group] = True

    # With a few large groups, such as events, few or none fit. Then the nearest in size is taken too.
    for label in range(len(LABELS)):
        drawn = sizes[is_chosen].sum(0)
        is_full = has_label[is_chosen].sum(0) >= most_groups
        rest = np.flatnonzero(has_label[:, label] & ~is_chosen & ~has_label[:, is_full].any(1))
        if len(rest) and drawn[label] < quota[label] / 2:
            distances = np.abs(drawn + sizes[rest] - quota).sum(1)
            if not drawn[label] or distances.min() < np.abs(drawn - quota).sum():
                is_chosen[rest[distances.argmin()]] = True
    return is_chosen[groups]


def grouped_folds(rows: list[Row], groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold, for cross-validation: whole groups, of about equal weight in each label."""
    _, groups = np.unique(groups, return_inverse=True)
    labels = np.array([row.label for row in rows])
    sizes = _label_weights(labels, copy_weights(rows), groups)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    largest_first = shuffled[np.argsort(-sizes[shuffled].sum(1).round(6), kind="stable")]
    loads = np.zeros((folds, len(LABELS)))
    fold_of = np.zeros(len(sizes), dtype=int)
    for group in largest_first:
        fold_of[group] = (loads @ sizes[group]).argmin()
        loads[fold_of[group]] += sizes[group]
    return fold_of[groups]


def _label_weights(labels: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(groups, 2): each group's weight in real posts and in fake ones."""
    return np.column_stack([np.bincount(groups, weights * (labels == label)) for label in range(len(LABELS))])


def _events(rows: list[Row], needed: int) -> np.ndarray:
    for row in rows:
        if row.event is None:
            raise ValueError(f"a split by event needs one for every row, and {row.origin} has none")
    events = number_alike([row.event for row in rows])
    if len(set(events)) < needed:
        raise ValueError(f"{len(set(events))} events are too few to give each split its own")
    return events


def _latest(times: np.ndarray, weights: np.ndarray, share: float) -> np.ndarray:
    """A mask of the latest rows, cut between two distinct times as near to `share` of the weight as can be."""
    distinct, places = np.unique(times, return_inverse=True)
    if len(distinct) < 2:
        return np.zeros(len(times), dtype=bool)
    weight_after = weights.sum() - np.bincount(places, weights).cumsum()[:-1]
    cut = np.abs(weight_after - share * weights.sum()).argmin()
    return times > distinct[cut]
