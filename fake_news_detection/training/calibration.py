"""Make scores mean what they say, from validation. A margin is the fake logit less the real one."""

import numpy as np
from scipy.optimize import minimize_scalar

TARGET_ERROR = 0.1
# No score reaches it, so every post is unsure.
NEVER_SURE = 1.01


def fit_temperature(margins: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The temperature with the lowest cross-entropy, and that cross-entropy."""
    # Platt's smoothing: a few posts that are all right do not justify certainty.
    targets = (labels * weights.sum() + 1) / (weights.sum() + 2)

    def cross_entropy(log_temperature: float) -> float:
        scaled = margins / np.exp(log_temperature)
        return float(np.average(np.logaddexp(0, scaled) - targets * scaled, weights=weights))

    best = minimize_scalar(cross_entropy, bounds=(np.log(0.05), np.log(100)), method="bounded")
    return float(np.exp(best.x)), float(best.fun)


def choose_unsure_below(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """The lowest score at which the posts decided are wrong at most TARGET_ERROR of the time."""
    confidence = np.maximum(probabilities, 1 - probabilities)
    order = np.argsort(-confidence, kind="stable")
    wrong = ((probabilities > 0.5) != labels) * weights
    # The added 1 is the conformal correction: a short run of right answers may be luck.
    error = (wrong[order].cumsum() + 1) / (weights[order].cumsum() + 1)
    ends_a_tie = np.diff(confidence[order], append=0) < 0
    enough = np.flatnonzero((error <= TARGET_ERROR) & ends_a_tie)
    return float(confidence[order][enough[-1]]) if len(enough) else NEVER_SURE
