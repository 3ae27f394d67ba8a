"""Scores for probabilities of "fake". Each is a function of the posts' weights, so a resampling is only new weights."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from dataset_scripts.copies import number_alike
from modeling_shared.posts.post import LABELS

# The headline scores, and what people are shown them as.
SCORES = {
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
    "auc": "AUC",
    "ece": "calibration error",
    "decided_share": "decided",
    "decided_error": "wrong if decided",
}
CALIBRATION_BINS = 10
RESAMPLES = 1000
WEIGHTS_AT_ONCE = 2_000_000

Metrics = dict[str, float | None]


def compute_metrics(labels: np.ndarray, probabilities: np.ndarray, unsure: np.ndarray | None = None) -> Metrics:
    """A score is None where it has no meaning: AUC with one class, or the precision of a label never given."""
    scores = weighted_scores(labels, probabilities, unsure, np.ones((1, len(labels))))
    return {"n": len(labels), **{name: None if np.isnan(one[0]) else float(one[0]) for name, one in scores.items()}}


def summarise(metrics: Metrics) -> str:
    return ", ".join(f"{name} {round(value, 3)}" for name in ("n", *SCORES) if (value := metrics.get(name)) is not None)


def compute_intervals(
    labels: np.ndarray, probabilities: np.ndarray, unsure: np.ndarray | None, groups: Sequence[Hashable]
) -> dict[str, list[float] | None]:
    """95% intervals, from resampling whole groups. None is a group of its own. A single group gives no interval."""
    draws = [weighted_scores(labels, probabilities, unsure, weights) for weights in resample(groups)]
    values = {name: np.concatenate([draw[name] for draw in draws]) for name in draws[0]}
    is_varied = len(set(number_alike(groups))) > 1
    return {
        name: np.nanquantile(some, [0.025, 0.975]).tolist() if is_varied and not np.isnan(some).all() else None
        for name, some in values.items()
    }


def resample(groups: Sequence[Hashable]) -> Iterator[np.ndarray]:
    """Blocks of (resamples, posts): how often each post's group was drawn. Always the same draws."""
    distinct, group_of = np.unique(number_alike(groups), return_inverse=True)
    rng, step = np.random.default_rng(0), max(1, WEIGHTS_AT_ONCE // len(groups))
    for start in range(0, RESAMPLES, step):
        draws = rng.integers(len(distinct), size=(min(step, RESAMPLES - start), len(distinct)))
        yield np.stack([np.bincount(draw, minlength=len(distinct)) for draw in draws])[:, group_of].astype(float)


@np.errstate(invalid="ignore", divide="ignore")
def weighted_scores(
    labels: np.ndarray, probabilities: np.ndarray, unsure: np.ndarray | None, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Every score under each row of `weights`; NaN where it has no meaning."""
    guesses, total = probabilities > 0.5, weights.sum(1)
    right, decided = guesses == labels, np.ones(len(labels), bool) if unsure is None else ~unsure
    per_class: dict[str, np.ndarray] = {}
    occurs = []
    for number, name in enumerate(LABELS):
        hits, given, true = (
            weights @ mask for mask in (right & (labels == number), guesses == number, labels == number)
        )
        per_class |= {f"precision_{name}": hits / given, f"recall_{name}": hits / true}
        per_class[f"f1_{name}"] = 2 * hits / (given + true)
        occurs.append(given + true > 0)
    # As in scikit-learn: over the labels that are true or given, with 0 for a score that one of them lacks.
    macro = {
        f"macro_{score}": np.nansum([per_class[f"{score}_{name}"] for name in LABELS], 0) / np.sum(occurs, 0)
        for score in ("f1", "precision", "recall")
    }
    confidence = np.maximum(probabilities, 1 - probabilities)
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    gaps = weights @ (np.eye(CALIBRATION_BINS)[bins] * (confidence - right)[:, None])
    return {
        "accuracy": weights @ right / total,
        **macro,
        "auc": _auc(labels, probabilities, weights),
        "ece": np.abs(gaps).sum(1) / total,
        "decided_share": weights @ decided / total,
        "decided_error": weights @ (decided & ~right) / (weights @ decided),
        **per_class,
    }


def _auc(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The chance that a fake scores above a real post, with a tie as half."""
    order = np.argsort(probabilities)
    starts, weights = np.unique(probabilities[order], return_index=True)[1], weights[:, order]
    real, fake = (np.add.reduceat(weights * (labels[order] == label), starts, axis=1) for label in (0, 1))
    return (fake * (real.cumsum(1) - real / 2)).sum(1) / (fake.sum(1) * real.sum(1))
