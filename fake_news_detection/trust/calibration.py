"""Fit a model's temperature, bias and rule for `unsure`, on labelled posts held out of training."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize, minimize_scalar

from dataset_scripts.copies import copy_weights
from dataset_scripts.corpus import Row
from modeling_shared.detector.familiarity import unfamiliar_kinds
from modeling_shared.detector.margins import Calibration
from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.detector.unsure_rule import choose_rule
from modeling_shared.posts.post import FAKE, REAL

from ..evaluation.predictions import HeldOut, join_margins, raw_margins
from .familiarity import held_out_distances, update_summary

LOG_TEMPERATURES = (math.log(0.05), math.log(100))
# The spread of a Gaussian prior on the bias. A training run's is near 0, and a few dozen posts should not move it.
BIAS_SPREAD = 0.25
# Of validation, the share that is within a limit on the distance from training.
FAMILIAR_SHARE = 0.9
# The same for posts that lean fake. It is lower, because far from the training posts "fake" is the first to go wrong.
FAMILIAR_SHARE_IF_FAKE = 0.85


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


class Calibrated(NamedTuple):
    """A fitted calibration, and the outcomes from which a rule for another target error can be chosen later."""

    calibration: Calibration
    outcomes: np.ndarray  # (posts, 3): the log-odds, label and weight of each familiar post.

    def store_in(self, model: DetectorModel) -> None:
        model.config.update(asdict(self.calibration))
        update_summary(model, {"outcomes": torch.from_numpy(self.outcomes)})


def calibrate(
    parts: Sequence[HeldOut],
    start: Calibration,
    familiar_share: float = FAMILIAR_SHARE,
    bias_spread: float = BIAS_SPREAD,
    fewest: int = 0,
    events: int | None = None,
) -> Calibrated:
    """Fit the temperature, the bias, and when a post is unsure. The model is not changed.

    `start` gives the wording's shares and the target error. Its limits stay for any kind of distance that no more
    than `fewest` of these posts have. `events` is how many whole events or datasets the posts are, if they are such.
    """
    targets = Targets.of([row for part in parts for row in part.rows])
    margins = join_margins([raw_margins(store, rows) for store, rows in parts])
    uncalibrated = replace(start, temperature=1.0, bias=0.0)
    mixed = uncalibrated.log_odds(margins).numpy()
    temperature, bias = fit_platt(mixed, targets, bias_spread)
    log_odds = mixed / temperature + bias

    distances = held_out_distances(parts)
    limits = start.unfamiliar_above | _distance_limits(distances, targets.weights, familiar_share, fewest)
    is_familiar = [not reasons for reasons in unfamiliar_kinds(distances, limits, log_odds)]
    outcomes = np.column_stack([log_odds, targets.labels, targets.weights])[is_familiar]
    if events:
        outcomes = np.concatenate([outcomes, _unlucky_event(log_odds, targets.weights.sum() / events)])
    outcomes = outcomes[outcomes[:, 0].argsort()].astype(np.float32)  # Sorted, so that none can be tied to a row.

    calibration = replace(
        start,
        temperature=temperature,
        bias=bias,
        calibrated_share=float(np.average(targets.smoothed(), weights=targets.weights)),
        unsure_below=choose_rule(outcomes, start.target_error).unsure_below,
        unfamiliar_above=limits,
    )
    return Calibrated(calibration, outcomes)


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


def _unlucky_event(log_odds: np.ndarray, weight: float) -> np.ndarray:
    """The outcomes of one more event, of which the model is as sure as it ever is, and right only by chance.

    An event's posts fail together, so a few events that went well are little evidence, however many posts they have.
    """
    surest = np.abs(log_odds).max()
    return np.array([[margin, label, weight / 4] for margin in (-surest, surest) for label in (REAL, FAKE)])


def _distance_limits(
    distances: dict[str, np.ndarray], weights: np.ndarray, familiar_share: float, fewest: int
) -> dict[str, list[float]]:
    """For each kind of distance, its limit for a post that leans real and for one that leans fake."""
    shares = [familiar_share, min(familiar_share, FAMILIAR_SHARE_IF_FAKE)]
    limits = {}
    for kind, values in distances.items():
        is_known = ~np.isnan(values)
        if weights[is_known].sum() > fewest:
            quantiles = np.quantile(values[is_known], shares, weights=weights[is_known], method="inverted_cdf")
            limits[kind] = (quantiles + 0.001).tolist()  # So that rounding tips no such post over.
    return limits
