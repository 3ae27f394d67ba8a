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
    """Every score, and "n". One with no meaning is None: AUC with one class, or the precision of an unused label."""
    scores = weighted_scores(labels, probabilities, unsure, np.ones((1, len(labels))))
    metrics: Metrics = {"n": len(labels)}
    for name, (value,) in scores.items():
        metrics[name] = None if np.isnan(value) else float(value)
    return metrics


def summarise(metrics: Metrics) -> str:
    """The headline scores in one line."""
    parts = []
    for name in ("n", *SCORES):
        value = metrics.get(name)
        if value is not None:
            parts.append(f"{name} {round(value, 3)}")
    return ", ".join(parts)


def compute_intervals(
    labels: np.ndarray, probabilities: np.ndarray, unsure: np.ndarray | None, groups: Sequence[Hashable]
) -> dict[str, list[float] | None]:
    """95% intervals, from resampling whole groups. None is a group of its own. A single group gives no interval."""
    draws = [weighted_scores(labels, probabilities, unsure, weights) for weights in resample(groups)]
    has_several_groups = len(set(number_alike(groups))) > 1
    intervals: dict[str, list[float] | None] = dict.fromkeys(draws[0])
    for name in intervals:
        values = np.concatenate([draw[name] for draw in draws])
        if has_several_groups and not np.isnan(values).all():
            intervals[name] = np.nanquantile(values, [0.025, 0.975]).tolist()
    return intervals


def resample(groups: Sequence[Hashable]) -> Iterator[np.ndarray]:
    """Blocks of (resamples, posts): how often each post's group was drawn. Always the same draws."""
    distinct, group_of = np.unique(number_alike(groups), return_inverse=True)
    rng = np.random.default_rng(0)
    step = max(1, WEIGHTS_AT_ONCE // len(groups))
    for start in range(0, RESAMPLES, step):
        block_size = min(step, RESAMPLES - start)
        draws = rng.integers(len(distinct), size=(block_size, len(distinct)))
        group_counts = np.stack([np.bincount(draw, minlength=len(distinct)) for draw in draws])
        yield group_counts[:, group_of].astype(float)


@np.errstate(invalid="ignore", divide="ignore")
def weighted_scores(
    labels: np.ndarray, probabilities: np.ndarray, unsure: np.ndarray | None, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Every score under each row of `weights`; NaN where it has no meaning."""
    predictions = probabilities > 0.5
    is_right = predictions == labels
    is_decided = np.ones(len(labels), bool) if unsure is None else ~unsure
    total = weights.sum(1)
    per_class, macro = _class_scores(labels, predictions, weights)
    return {
        "accuracy": weights @ is_right / total,
        **macro,
        "auc": _auc(labels, probabilities, weights),
        "ece": _calibration_error(probabilities, is_right, weights),
        "decided_share": weights @ is_decided / total,
        "decided_error": weights @ (is_decided & ~is_right) / (weights @ is_decided),
        **per_class,
    }


def _class_scores(
    labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Precision, recall and F1: for each class, and their macro averages."""
    per_class = {}
    occurs = []
    for number, name in enumerate(LABELS):
        true_positives = weights @ ((predictions == number) & (labels == number))
        predicted = weights @ (predictions == number)
        actual = weights @ (labels == number)
        per_class[f"precision_{name}"] = true_positives / predicted
        per_class[f"recall_{name}"] = true_positives / actual
        per_class[f"f1_{name}"] = 2 * true_positives / (predicted + actual)
        occurs.append(predicted + actual > 0)
    # As in scikit-learn: over the labels that are true or predicted, with 0 for a score that one of them lacks.
    macro = {}
    for score in ("f1", "precision", "recall"):
        summed = np.nansum([per_class[f"{score}_{name}"] for name in LABELS], 0)
        macro[f"macro_{score}"] = summed / np.sum(occurs, 0)
    return per_class, macro


def _calibration_error(probabilities: np.ndarray, is_right: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The expected calibration error: the gap between confidence and accuracy, averaged over bins of confidence."""
    confidence = np.maximum(probabilities, 1 - probabilities)
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    one_hot_bins = np.eye(CALIBRATION_BINS)[bins]
    overconfidence = confidence - is_right
    bin_gaps = weights @ (one_hot_bins * overconfidence[:, None])
    return np.abs(bin_gaps).sum(1) / weights.sum(1)


def _auc(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The chance that a fake scores above a real post, with a tie as half."""
    order = np.argsort(probabilities)
    labels = labels[order]
    weights = weights[:, order]
    _, starts = np.unique(probabilities[order], return_index=True)
    # The weight of the real posts, and of the fakes, at each distinct probability.
    real = np.add.reduceat(np.where(labels == 0, weights, 0), starts, axis=1)
    fake = np.add.reduceat(np.where(labels == 1, weights, 0), starts, axis=1)
    real_below = real.cumsum(1) - real / 2
    return (fake * real_below).sum(1) / (fake.sum(1) * real.sum(1))
