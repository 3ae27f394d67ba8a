"""Fit a model's temperature, bias and rule for `unsure`, on labelled posts held out of training."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np
import torch

from modeling_shared.detector.familiarity import unfamiliar_kinds
from modeling_shared.detector.margins import Calibration
from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.detector.unsure_rule import choose_rule
from modeling_shared.detector.verdicts import VerdictWeights
from modeling_shared.posts.post import FAKE, REAL, UNLABELLED

from ..evaluation.predictions import HeldOut, join_margins, raw_margins
from .familiarity import held_out_distances, update_summary
from .scaling import Targets, fit_platt
from .verdicts import calibrate_verdicts, verdicts_of

# The spread of a Gaussian prior on the bias. A training run's is near 0, and a few dozen posts should not move it.
BIAS_SPREAD = 0.25
# Of validation, the share that is within a limit on the distance from training.
FAMILIAR_SHARE = 0.9
# The same for posts that lean fake. It is lower, because far from the training posts "fake" is the first to go wrong.
FAMILIAR_SHARE_IF_FAKE = 0.85


class Calibrated(NamedTuple):
    """A fitted calibration, and the outcomes from which a rule for another target error can be chosen later."""

    calibration: Calibration
    outcomes: dict[str, np.ndarray]  # As in `DataSummary`.

    def store_in(self, model: DetectorModel) -> None:
        model.config.update(asdict(self.calibration))
        update_summary(model, {name: torch.from_numpy(values) for name, values in self.outcomes.items()})


def calibrate(
    parts: Sequence[HeldOut],
    start: Calibration,
    familiar_share: float = FAMILIAR_SHARE,
    bias_spread: float = BIAS_SPREAD,
    fewest: int = 0,
    events: int | None = None,
    can_be_sure: bool = True,
) -> Calibrated:
    """Fit the temperature, the bias, and when a post is unsure. The model is not changed.

    `start` gives the wording's shares, the target error and what training found of the teacher's verdicts.
    Its limits stay for any kind of distance that no more
    than `fewest` of these posts have. `events` is how many whole events or datasets the posts are, if they are such.
    """
    rows = [row for part in parts for row in part.rows]
    targets = Targets.of(rows)
    margins = join_margins([raw_margins(store, rows) for store, rows in parts])
    uncalibrated = replace(start, temperature=1.0, bias=0.0)
    mixed = uncalibrated.log_odds(margins).numpy()
    temperature, bias = fit_platt(mixed, targets, bias_spread)
    log_odds = mixed / temperature + bias

    distances = held_out_distances(parts)
    limits = start.unfamiliar_above | _distance_limits(distances, targets.weights, familiar_share, fewest)

    def outcomes_of(log_odds: np.ndarray, counted: np.ndarray) -> np.ndarray:
        if not (can_be_sure and counted.any()):
            return np.zeros((0, 3), np.float32)
        is_familiar = np.array([not kinds for kinds in unfamiliar_kinds(distances, limits, log_odds)])
        outcomes = np.column_stack([log_odds, targets.labels, targets.weights])[counted & is_familiar]
        if events:
            outcomes = np.concatenate([outcomes, _unlucky_event(log_odds, targets.weights[counted].sum() / events)])
        return outcomes[outcomes[:, 0].argsort()].astype(np.float32)  # Sorted, so that none can be tied to a row.

    outcomes = {"outcomes": outcomes_of(log_odds, np.ones(len(rows), bool))}
    calibration = replace(
        start,
        temperature=temperature,
        bias=bias,
        calibrated_share=float(np.average(targets.smoothed(), weights=targets.weights)),
        unsure_below=choose_rule(outcomes["outcomes"], start.target_error).unsure_below,
        unfamiliar_above=limits,
        is_calibrated=True,
    )
    if start.verdicts:
        verdicts = verdicts_of(rows)
        counted = (verdicts[:, 0] != UNLABELLED) & [not row.is_guess for row in rows]
        of_counted = Targets(targets.labels[counted], targets.weights[counted])
        weights = calibrate_verdicts(VerdictWeights(**start.verdicts), log_odds[counted], verdicts[counted], of_counted)
        outcomes["verdict_outcomes"] = outcomes_of(weights.weigh(log_odds, verdicts), counted)
        threshold = choose_rule(outcomes["verdict_outcomes"], start.target_error).unsure_below
        calibration = replace(calibration, verdicts=asdict(replace(weights, unsure_below=threshold)))
    return Calibrated(calibration, outcomes)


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
