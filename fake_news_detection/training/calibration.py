"""Make scores mean what they say, from labelled posts held out of training."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize, minimize_scalar

from dataset_scripts.copies import copy_weights
from dataset_scripts.corpus import Row
from modeling_shared.feature_store import FeatureStore
from modeling_shared.trust import choose_rule, unfamiliar_kinds

from ..scoring import distances_of, predict
from .data import Splits
from .familiarity import fit_familiarity
from .options import TrainingOptions

LOG_TEMPERATURES = (math.log(0.05), math.log(100))
# The spread of a Gaussian prior on the bias. A training run's is near 0, and a few dozen posts should not move it.
BIAS_SPREAD = 0.25
# Away from its training posts, a model's "fake" fails first.
FAMILIAR_SHARE_IF_FAKE = 0.85


class Targets(NamedTuple):
    """The labels of held-out posts, and how much each post counts."""

    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, rows: list[Row]) -> "Targets":
        return cls(np.array([row.label for row in rows]), copy_weights(rows))

    def smoothed(self) -> np.ndarray:
        """Platt's smoothing: a few posts that are all right do not justify certainty."""
        total = self.weights.sum()
        return (self.labels * total + 1) / (total + 2)

    def cross_entropy(self, margins: np.ndarray) -> float:
        """Summed over the posts."""
        return float(self.weights @ (np.logaddexp(0, margins) - self.smoothed() * margins))


def fit_trust(store: FeatureStore, splits: Splits, options: TrainingOptions) -> None:
    fit_familiarity(store, splits["train"])
    calibrate(store, splits["validation"], options.target_error, options.familiar_share)


def calibrate(
    store: FeatureStore,
    rows: list[Row],
    target_error: float,
    familiar_share: float,
    bias_spread: float = BIAS_SPREAD,
    fewest: int = 0,
) -> None:
    """Set the temperature, the bias, and when a post is unsure. A limit is set from more than `fewest` posts."""
    config, targets = store.model.config, Targets.of(rows)
    weights = targets.weights
    config.temperature, config.bias = 1.0, 0.0
    config.calibrated_share = float(np.average(targets.smoothed(), weights=weights))
    margins = predict(store, rows).margins
    config.temperature, config.bias = fit_platt(margins, targets, bias_spread)
    margins, distances = margins / config.temperature + config.bias, distances_of(store, rows)
    shares = [familiar_share, min(familiar_share, FAMILIAR_SHARE_IF_FAKE)]
    for kind, values in distances.items():
        if weights[known := ~np.isnan(values)].sum() > fewest:
            limits = np.quantile(values[known], shares, weights=weights[known], method="inverted_cdf")
            config.unfamiliar_above[kind] = (limits + 0.001).tolist()  # So that rounding tips no such post over.
    familiar = [not kinds for kinds in unfamiliar_kinds(distances, config.unfamiliar_above, margins)]
    outcomes = np.stack([margins, targets.labels, weights], axis=1)[familiar]
    outcomes = outcomes[outcomes[:, 0].argsort()].astype(np.float32)
    store.model.update_trust({"outcomes": torch.from_numpy(outcomes)})
    config.target_error, config.unsure_below = target_error, choose_rule(outcomes, target_error).unsure_below


def fit_temperature(margins: np.ndarray, targets: Targets) -> tuple[float, float]:
    """The temperature with the lowest cross-entropy, and that cross-entropy."""
    best = minimize_scalar(
        lambda log: targets.cross_entropy(margins / np.exp(log)), bounds=LOG_TEMPERATURES, method="bounded"
    )
    return float(np.exp(best.x)), float(best.fun / targets.weights.sum())


def fit_platt(margins: np.ndarray, targets: Targets, bias_spread: float) -> tuple[float, float]:
    """The likeliest temperature and bias."""

    def loss(point: np.ndarray) -> float:
        scaled = margins / np.exp(point[0]) + point[1]
        return targets.cross_entropy(scaled) + (point[1] / bias_spread) ** 2 / 2

    start = [math.log(fit_temperature(margins, targets)[0]), 0]
    log_temperature, bias = minimize(loss, start, bounds=[LOG_TEMPERATURES, (None, None)]).x
    # A post of which the model says nothing, as GLPN's "llm" does with no verdict, keeps even odds.
    return math.exp(log_temperature), 0.0 if (margins == 0).any() else float(bias)
