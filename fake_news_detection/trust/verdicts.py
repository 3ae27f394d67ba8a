"""Learn how far to believe a teacher's verdicts: on the training rows, and then beside the model on validation."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from dataset_scripts.corpus import Corpus, Row
from dataset_scripts.teacher.importing import UNNAMED
from modeling_shared.detector.verdicts import VerdictWeights, confidence_logits, read_verdict
from modeling_shared.posts.post import FAKE, LABELS, UNLABELLED

from ..checkpoints import load_config
from .scaling import Targets

MIN_VERDICTS = 10
# Of a Gaussian prior, by which the model's and the teacher's log-odds are added unless validation says otherwise.
WEIGHT_SPREAD = 0.5
VERDICT_COLUMNS = ("pseudo_label", "pseudo_confidence")


def verdicts_of(rows: Iterable[Row]) -> np.ndarray:
    """(rows, 2): labels and confidences."""
    return np.array([read_verdict(row.columns) for row in rows])


def learn_verdicts(rows: list[Row]) -> VerdictWeights | None:
    """The log-odds that a verdict gives alone, from the rows that also have a person's label. None if they are few."""
    rows = [row for row in rows if "pseudo_label" in row.columns and row.label != UNLABELLED and not row.is_guess]
    if len(rows) < MIN_VERDICTS or len({row.label for row in rows}) < len(LABELS):
        return None
    verdicts, confidences = verdicts_of(rows).T
    logits = confidence_logits(confidences)
    usual_logit = 0.0 if np.isnan(logits).all() else float(np.nanmean(logits))
    signs = np.where(verdicts == FAKE, 1.0, -1.0)
    inputs = np.column_stack([signs, signs * np.nan_to_num(logits - usual_logit)])
    targets = Targets.of(rows)
    regression = LogisticRegression().fit(inputs, targets.labels, sample_weight=targets.weights)
    reliability, confidence_weight = regression.coef_[0].tolist()
    return VerdictWeights(reliability, confidence_weight, usual_logit)


def calibrate_verdicts(
    start: VerdictWeights, log_odds: np.ndarray, verdicts: np.ndarray, targets: Targets
) -> VerdictWeights:
    """Scale the model's log-odds and the verdicts' evidence to these posts, since the two partly know the same."""
    evidence = start.evidence(verdicts)
    expected = np.array([start.own_weight, 1.0, start.bias])

    def loss(point: np.ndarray) -> float:
        own_weight, teacher_weight, bias = point
        prior = np.square((point - expected) / WEIGHT_SPREAD).sum() / 2
        return targets.cross_entropy(own_weight * log_odds + teacher_weight * evidence + bias) + prior

    own_weight, teacher_weight, bias = minimize(loss, expected, bounds=[(0, None), (0, None), (None, None)]).x.tolist()
    return replace(
        start,
        reliability=start.reliability * teacher_weight,
        confidence_weight=start.confidence_weight * teacher_weight,
        own_weight=own_weight,
        bias=bias,
    )


def teacher_of(corpora: Iterable[Corpus]) -> dict[str, Any]:
    """The fields of `VerdictWeights` that say who gave the verdicts. None of them unless one named model gave all."""
    sources = [source for corpus in corpora for source in _sources(corpus)]
    names = {source.get("model", UNNAMED) for source in sources}
    if len(names) != 1 or UNNAMED in names:
        return {}
    latest = sources[-1]
    return {"teacher": names.pop(), "prompt": latest.get("prompt"), "with_images": latest.get("with_images", False)}


def is_same_teacher(weights: VerdictWeights, corpus: Corpus) -> bool:
    """False only where both name their teachers, and those differ."""
    names = {source.get("model", UNNAMED) for source in _sources(corpus)} - {UNNAMED}
    return weights.teacher is None or all(map(weights.is_from, names))


def check_same_teacher(checkpoint: str, corpus: Corpus) -> None:
    weights = load_config(checkpoint).verdict_weights()
    if not is_same_teacher(weights, corpus):
        raise ValueError(f"{checkpoint} has learned the verdicts of {weights.teacher}, and these are another model's")


def without_verdict(row: Row) -> Row:
    return replace(row, columns={name: value for name, value in row.columns.items() if name not in VERDICT_COLUMNS})


def _sources(corpus: Corpus) -> list[dict[str, Any]]:
    return corpus.about.get("teacher", {}).get("pseudo_label", [])
