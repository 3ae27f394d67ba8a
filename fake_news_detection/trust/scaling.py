"""Scale margins into log-odds, by their likelihood on held-out posts."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from dataset_scripts.copies import copy_weights
from dataset_scripts.corpus import Row

LOG_TEMPERATURES = (math.log(0.05), math.log(100))


class Targets(NamedTuple):
    """The labels of held-out posts, and how much each post counts."""

    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, rows: list[Row]) -> "Targets":
        return cls(np.array([row.label for row in rows]), copy_weights(rows))

    def smoothed(self) -> np.ndarray:
        """The labels with Platt's smoothing, so that a few posts that are all right do not lead to certainty."""
        total = self.weights.sum()
        return (self.labels * total + 1) / (total + 2)

    def cross_entropy(self, log_odds: np.ndarray) -> float:
        """The weighted sum of the posts' cross-entropies, against the smoothed labels."""
        losses = np.logaddexp(0, log_odds) - self.smoothed() * log_odds
        return float(self.weights @ losses)


def fit_temperature(margins: np.ndarray, targets: Targets) -> tuple[float, float]:
    """The temperature with the lowest cross-entropy, and that cross-entropy's mean."""

    def loss(log_temperature: float) -> float:
        return targets.cross_entropy(margins / np.exp(log_temperature))

    best = minimize_scalar(loss, bounds=LOG_TEMPERATURES, method="bounded")
    return float(np.exp(best.x)), float(best.fun / targets.weights.sum())


def fit_platt(margins: np.ndarray, targets: Targets, bias_spread: float) -> tuple[float, float]:
    """Platt scaling: the likeliest temperature and bias, under a Gaussian prior on the bias."""

    def loss(point: np.ndarray) -> float:
        log_temperature, bias = point
        prior = (bias / bias_spread) ** 2 / 2
        return targets.cross_entropy(margins / np.exp(log_temperature) + bias) + prior

    temperature, _ = fit_temperature(margins, targets)
    best = minimize(loss, [math.log(temperature), 0], bounds=[LOG_TEMPERATURES, (None, None)])
    log_temperature, bias = best.x
    if (margins == 0).any():  # A post of which the model says nothing, as GLPN's "llm" may, keeps even odds.
        bias = 0.0
    return math.exp(log_temperature), float(bias)
