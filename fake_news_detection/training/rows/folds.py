"""Hold whole events, dates or topics out of training, so that validation is as new to a model as tomorrow's posts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dataset_scripts.copies import Copies, connected, copy_weights, number_alike
from dataset_scripts.corpus import Row
from dataset_scripts.splits import grouped_folds
from dataset_scripts.times import stored_times
from modeling_shared.encoders.feature_store import FeatureStore
from modeling_shared.posts.post import LABELS, UNLABELLED

from .sampling import few_copies
from .splits import Splits, pick
from .stand_in import can_validate
from .topics import cluster_topics

FOLDS = 5
# With fewer, a fold is one event, and its score says more of that event than of the model.
MIN_EVENTS = 8
HUGE_EVENT_SHARE = 0.4
KIN_SHARE = 0.03
# Each fold costs a model, so they are added only until this many posts are held out. Copies count once.
ENOUGH_POSTS = 2000
# Among more posts the folds grow in number, not in size. One is then so small a loss that its model is the one kept.
MOST_POSTS_A_FOLD = 5000
SMALL_SHARE = 0.05


class Fold(NamedTuple):
    train: list[Row]
    held_out: list[Row]


class Plan(NamedTuple):
    """The models that a run trains. The last is the checkpoint's, and may have no rows held out."""

    hold_out: str
    folds: list[Fold]

    def count_events(self) -> int | None:
        """How many whole events or datasets are held out. None where something else is."""
        rows = [row for fold in self.folds for row in fold.held_out]
        counts = {"events": len({row.event for row in rows}), "datasets": len({row.dataset for row in rows})}
        return counts.get(self.hold_out)


def plan_folds(splits: Splits, hold_out: str, store: FeatureStore, seed: int, only_one: bool = False) -> Plan:
    """`hold_out` is one of `options.HOLD_OUT`. With `only_one` there is a single fold, and no model of all the rows."""
    given = Plan("split", [Fold(splits["train"], splits["validation"])])
    if hold_out == "split":
        return given
    rows = splits["train"] + splits["validation"]
    groups = Copies(rows).groups
    is_judge = can_validate(rows)
    weights = copy_weights(rows) * is_judge
    count = max(FOLDS, int(weights.sum() // MOST_POSTS_A_FOLD))
    for kind in ("events", "dates", "topics") if hold_out == "auto" else (hold_out,):
        fold_of = _assign_folds(kind, rows, groups, count, store, seed, is_demanded=kind == hold_out)
        if fold_of is None:
            continue
        masks = [fold_of == fold for fold in np.unique(fold_of)]
        if kind != "datasets":
            if count * SMALL_SHARE >= 1:  # The first folds have the largest topics, and others lose fewer posts.
                masks.sort(key=lambda mask: mask.mean() > SMALL_SHARE)
            masks = _as_few_as_suffice(masks, rows, weights, MIN_EVENTS if kind == "events" else 0)
            together = np.any(masks, axis=0)
            masks = [together] if together.mean() <= SMALL_SHARE else masks
        folds = [fold for mask in masks if (fold := _make_fold(rows, mask, groups, is_judge))]
        if not _has_both_labels([row for fold in folds for row in fold.held_out]):
            continue
        fullest = max(folds, key=lambda fold: round(len(fold.train) / len(rows), 1))  # Of equals, the latest dates.
        if only_one or (len(folds) == 1 and len(fullest.train) >= (1 - SMALL_SHARE) * len(rows)):
            return Plan(kind, [fullest])
        return Plan(kind, [*folds, Fold(rows, [])])
    if hold_out != "auto":
        raise ValueError(f"these posts do not have enough {hold_out} of each label to hold some out; see --hold_out")
    return given


def _assign_folds(
    kind: str, rows: list[Row], groups: np.ndarray, count: int, store: FeatureStore, seed: int, is_demanded: bool
) -> np.ndarray | None:
    """Each row's fold, or None where the rows do not lend themselves to this kind."""
    if kind == "datasets":
        return _families(rows, groups)
    if kind == "topics":
        return grouped_folds(rows, cluster_topics(store, rows, groups, seed), count, seed)
    if kind == "dates":
        return _periods(rows, count)
    names = {row.event for row in rows}
    if None in names or (len(names) < MIN_EVENTS and not is_demanded):
        return None
    events = number_alike([row.event for row in rows])
    weights = copy_weights(rows)
    # A huge event is cut into topics: without it, the rest is unlike the whole, above all in its share of fakes.
    is_huge = np.bincount(events, weights)[events] > HUGE_EVENT_SHARE * weights.sum()
    if is_huge.any() and not is_demanded:
        events = np.where(is_huge, len(rows) + cluster_topics(store, rows, groups, seed), events)
    return grouped_folds(rows, events, count, seed)


def _families(rows: list[Row], groups: np.ndarray) -> np.ndarray:
    """Each row's dataset. Two that have many posts in common drew on one source, and are held out together."""
    names, dataset_of = np.unique([row.dataset for row in rows], return_inverse=True)
    has_group = np.zeros((len(names), groups.max() + 1), dtype=np.float32)
    has_group[dataset_of, groups] = 1
    in_common = has_group @ has_group.T
    are_kin = in_common >= KIN_SHARE * in_common.diagonal()
    return connected(len(names), *np.nonzero(are_kin))[dataset_of]


def _periods(rows: list[Row], count: int) -> np.ndarray | None:
    """Runs of equally many posts, numbered from the latest. None if the times are too few, or tell the label."""
    times = stored_times(rows)
    if times is None:
        return None
    ends = np.quantile(times, np.arange(1, count) / count, method="lower")
    periods = count - 1 - np.searchsorted(ends, times)
    is_usable = all(_has_both_labels(pick(rows, periods == period)) for period in range(count))
    return periods if is_usable else None


def _as_few_as_suffice(masks: list[np.ndarray], rows: list[Row], weights: np.ndarray, events: int) -> list[np.ndarray]:
    """The first folds, which hold enough posts and at least this many `events`."""
    for count in range(1, len(masks)):
        is_held_out = np.any(masks[:count], axis=0)
        has_events = len({row.event for row in pick(rows, is_held_out)}) >= events
        if has_events and weights[is_held_out].sum() >= ENOUGH_POSTS:
            return masks[:count]
    return masks


def _make_fold(rows: list[Row], mask: np.ndarray, groups: np.ndarray, is_judge: np.ndarray) -> Fold | None:
    """A copy of a training post is not validated on, whatever its event or date. None if the fold is of no use."""
    is_new = mask & ~np.isin(groups, groups[~mask])
    held_out = pick(rows, is_new & is_judge)
    train = pick(rows, ~mask)
    has_learned_pictures = any(row.picture for row in train)
    if not has_learned_pictures and any(row.picture for row in held_out):
        held_out = [replace(row, picture=None) for row in held_out if row.post().text]
    return Fold(train, few_copies(held_out)) if held_out and _has_both_labels(train) else None


def _has_both_labels(rows: list[Row]) -> bool:
    return len({row.label for row in rows} - {UNLABELLED}) == len(LABELS)
