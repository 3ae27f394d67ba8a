"""When a score is too low to decide a post: posts that scored so were too often wrong on validation."""

from typing import NamedTuple

import numpy as np

# However good the others are, a post is not decided if its own chance of being wrong is this many times the target.
WORST_POST = 2.5
NEVER_SURE = 1.01  # No score reaches it.


class Rule(NamedTuple):
    shift: float  # Added to every post's log-odds.
    unsure_below: float
    unsure_below_with_verdict: float = NEVER_SURE

    def threshold(self, has_verdict: np.ndarray | bool = False) -> np.ndarray:
        return np.where(has_verdict, self.unsure_below_with_verdict, self.unsure_below)

    def is_unsure(self, shifted_log_odds: np.ndarray, has_verdict: np.ndarray | bool = False) -> np.ndarray:
        scores = sigmoid(np.abs(shifted_log_odds))
        return (scores < self.threshold(has_verdict)) | (scores == 0.5)


def choose_rule(outcomes: np.ndarray, target_error: float, fake_share: float | None = None, seen: float = 0.5) -> Rule:
    """The rule that decides the most validation posts with at most `target_error` of them wrong.

    With `fake_share`, they are first weighed to it from the share `seen` in calibration, and Bayes' rule shifts the
    log-odds to match.
    """
    for name, value in {"target_error": target_error, "fake_share": fake_share}.items():
        if value is not None and not 0 < value < 1:
            raise ValueError(f"{name} is a share between 0 and 1, such as 0.05, not {value}")
    log_odds, labels, weights = outcomes.astype(np.float64).T
    shift = 0.0
    if fake_share is not None:
        real_weight = (1 - fake_share) / (1 - seen)
        fake_weight = fake_share / seen
        weights = weights * np.where(labels, fake_weight, real_weight)
        shift = float(np.log(fake_weight / real_weight))
    if len(set(labels)) < 2:  # Always giving one answer would look perfect.
        return Rule(shift, NEVER_SURE)
    log_odds = log_odds + shift
    surest_first = np.argsort(-np.abs(log_odds), kind="stable")
    scores = sigmoid(np.abs(log_odds))[surest_first]
    wrong_weights = np.where((log_odds > 0) != labels, weights, 0)
    # The added 1 is the conformal correction: a short run of right answers may be luck.
    errors = (wrong_weights[surest_first].cumsum() + 1) / (weights[surest_first].cumsum() + 1)
    ends_a_tie = np.diff(scores, append=0) < 0
    thresholds = scores[(errors <= target_error) & ends_a_tie]
    if not len(thresholds):
        return Rule(shift, NEVER_SURE)
    return Rule(shift, max(float(thresholds[-1]), 1 - WORST_POST * target_error))


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -log_odds))
