"""Make scores mean what they say, from validation. A margin is the fake logit less the real one."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit

from dataset_scripts.corpus import Row, picture_weights

from .task import Task

TARGET_ERROR = 0.1
# No score reaches it, so every post is unsure.
NEVER_SURE = 1.01


def calibrate(task: Task, validation: list[Row]) -> None:
    config = task.model.config
    config.temperature = 1.0
    margins = task.margins(validation)
    config.temperature = fit_temperature(margins, validation)[0]
    config.unsure_below = choose_unsure_below(expit(margins / config.temperature), validation)


def fit_temperature(margins: np.ndarray, rows: list[Row]) -> tuple[float, float]:
    """The temperature with the lowest cross-entropy, and that cross-entropy."""
    labels, weights = _labels_and_weights(rows)
    # Platt's smoothing: a few posts that are all right do not justify certainty.
    targets = (labels * weights.sum() + 1) / (weights.sum() + 2)

    def cross_entropy(log_temperature: float) -> float:
        scaled = margins / np.exp(log_temperature)
        return float(np.average(np.logaddexp(0, scaled) - targets * scaled, weights=weights))

    best = minimize_scalar(cross_entropy, bounds=(np.log(0.05), np.log(100)), method="bounded")
    return float(np.exp(best.x)), float(best.fun)


def choose_unsure_below(probabilities: np.ndarray, rows: list[Row]) -> float:
    """The lowest score at which the posts decided are wrong at most TARGET_ERROR of the time."""
    labels, weights = _labels_and_weights(rows)
    confidence = np.maximum(probabilities, 1 - probabilities)
    order = np.argsort(-confidence, kind="stable")
    wrong = ((probabilities > 0.5) != labels) * weights
    # The added 1 is the conformal correction: a short run of right answers may be luck.
    error = (wrong[order].cumsum() + 1) / (weights[order].cumsum() + 1)
    ends_a_tie = np.diff(confidence[order], append=0) < 0
    enough = np.flatnonzero((error <= TARGET_ERROR) & ends_a_tie)
    return float(confidence[order][enough[-1]]) if len(enough) else NEVER_SURE


def _labels_and_weights(rows: list[Row]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([row.label for row in rows]), np.array(picture_weights(rows))
