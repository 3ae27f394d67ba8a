"""Assign rows to train, validation and test."""

import numpy as np

from modeling_shared.posts import UNLABELLED

from .copies import number_alike
from .corpus import Row, picture_weights
from .times import read_times

STRATEGIES = ("auto", "grouped", "event", "time", "random")
TEST_SIZE, VALIDATION_SIZE = 0.2, 0.15


def assign_splits(
    rows: list[Row], groups: np.ndarray, strategy: str, seed: int, test_size: float, validation_size: float
) -> str:
    """Set each row's split, and say how. `groups` are the copies; `validation_size` is a share of what test leaves.

    "auto" keeps the source's own splits and makes those that it lacks, as "grouped" does.
    """
    if not (0 <= test_size < 1 and 0 <= validation_size < 1):
        raise ValueError("--test-size and --validation-size are shares, from 0 up to 1")
    rng = np.random.default_rng(seed)
    given = {row.split for row in rows} - {None} if strategy == "auto" else set()
    for row in rows:
        row.split = (row.split if strategy == "auto" else None) or "train"
    units = groups
    if strategy == "event":
        if lacking := next((row for row in rows if row.event is None), None):
            raise ValueError(f"a split by event needs one for every row, and {lacking.origin} has none")
        units = number_alike([row.event for row in rows])
        if len(set(units)) < 1 + (test_size > 0) + (validation_size > 0):
            raise ValueError(f"{len(set(units))} events are too few to give each split its own")
    times = read_times(rows) if strategy == "time" else None

    for split, share in (("test", test_size), ("validation", validation_size)):
        if split in given or not share:
            continue
        pool = np.array([i for i, row in enumerate(rows) if row.split == "train"], dtype=int)
        if times is not None:
            chosen = pool[_latest(times[pool], share)]
        else:
            drawn_by = pool if (strategy, split) == ("random", "test") else units[pool]
            chosen = pool[draw_groups([rows[i] for i in pool], drawn_by, share, rng)]
        if split == "validation":  # A copy of a training post would flatter it, whatever its event or time.
            chosen = chosen[~np.isin(groups[chosen], groups[np.setdiff1d(pool, chosen)])]
        if strategy in ("event", "time") and not len(chosen):
            raise ValueError(f"a split by {strategy} leaves no {split} rows; use --split grouped, or --{split}-size 0")
        for i in chosen:
            rows[i].split = split

    if given:
        made = [split for split in ("validation", "test") if split not in given]
        return "the source's own" + (f"; {' and '.join(made)} drawn from train by group, seed {seed}" if made else "")
    return "by time" if strategy == "time" else f"{'grouped' if strategy == 'auto' else strategy}, seed {seed}"


def _latest(times: np.ndarray, share: float) -> np.ndarray:
    """A mask of the latest rows, cut between two distinct times as near to `share` as can be."""
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) < 2:
        return np.zeros(len(times), dtype=bool)
    later = len(times) - counts.cumsum()[:-1]
    return times > distinct[np.abs(later - share * len(times)).argmin()]


def draw_groups(rows: list[Row], groups: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask of whole groups that holds about `share` of each label, with a shared picture counted once."""
    _, groups = np.unique(groups, return_inverse=True)
    # A group's size: its weight in real posts, in fake posts, and its plain number of rows.
    sizes = np.zeros((groups.max(initial=-1) + 1, 3))
    for row, group, weight in zip(rows, groups, picture_weights(rows), strict=True):
        if row.label != UNLABELLED:
            sizes[group, row.label] += weight
            sizes[group, 2] += 1
    labelled = np.flatnonzero(sizes[:, 2])
    if len(labelled) < 2:
        return np.zeros(len(rows), dtype=bool)
    quota = share * sizes.sum(0)
    real, fake, count = (np.maximum(quota, 1) * [1, 1, 2] + 0.01).tolist()
    chosen: list[int] = []
    for group in rng.permutation(labelled).tolist():
        its_real, its_fake, its_count = sizes[group].tolist()
        if its_real <= real and its_fake <= fake and its_count <= count and len(chosen) < len(labelled) - 1:
            real, fake, count = real - its_real, fake - its_fake, count - its_count
            chosen.append(group)
    if sizes[chosen, :2].sum() < quota[:2].sum() / 2:  # A few large groups, such as events: take the nearest in size.
        rest = np.setdiff1d(labelled, chosen)
        if len(rest) > 1 or not chosen:
            chosen.append(rest[np.abs(sizes[rest, :2] - quota[:2]).sum(1).argmin()])
    return np.isin(groups, chosen)


def grouped_folds(rows: list[Row], groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold, for cross-validation: whole groups, of about equal weight in each label."""
    _, groups = np.unique(groups, return_inverse=True)
    sizes = np.zeros((groups.max() + 1, 2))
    np.add.at(sizes, (groups, np.array([row.label for row in rows])), picture_weights(rows))
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    loads, fold_of = np.zeros((folds, 2)), np.zeros(len(sizes), dtype=int)
    for group in shuffled[np.argsort(-sizes[shuffled].sum(1).round(6), kind="stable")]:
        fold_of[group] = (loads @ sizes[group]).argmin()
        loads[fold_of[group]] += sizes[group]
    return fold_of[groups]
