"""What the training loop needs to know of a model and its rows, and what the models' tasks share."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from torch import Tensor, nn

from dataset_scripts.corpus import Row
from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.encoders.feature_store import FeatureStore

from .options import TrainingOptions


class Task(Protocol):
    model_type: str
    uses_unlabelled: bool

    @property
    def model(self) -> DetectorModel: ...

    @staticmethod
    def build_model(rows: Sequence[Row], options: TrainingOptions) -> DetectorModel:
        """An untrained model that suits these training rows."""

    def __init__(self, model: Any, rows: Sequence[Row], store: FeatureStore, options: TrainingOptions) -> None:
        """`model` is the one from `build_model`, whose class each task chooses."""

    def plan_epoch(self, rng: np.random.Generator) -> np.ndarray:
        """The training rows of one epoch, by number, in order."""

    def loss(self, model: nn.Module, rows: np.ndarray, rng: np.random.Generator) -> Tensor:
        """The mean loss of these rows. `model` is `self.model` as Accelerate wraps it."""

    def margins(self, rows: Sequence[Row]) -> np.ndarray:
        """The network's raw margins: the fake logit less the real one."""


def draw_copies(units: np.ndarray, count: int, rng: np.random.Generator, repeat: bool) -> np.ndarray:
    """Up to `count` random rows of each unit of copies; 0 for all. With `repeat`, a small unit makes up the number."""
    shuffled = rng.permutation(len(units))
    if not count:
        return shuffled
    by_unit = shuffled[np.argsort(units[shuffled], kind="stable")]
    _, starts, sizes = np.unique(units[by_unit], return_index=True, return_counts=True)
    if repeat:  # No more often than the mean unit has rows, so that distinct posts come once an epoch.
        count = min(count, round(len(units) / len(sizes)))
    drawn = []
    for turn in range(min(count, sizes.max())):
        rows = by_unit[starts + turn % sizes]
        if not repeat:
            rows = rows[turn < sizes]
        drawn.append(rows)
    return np.concatenate(drawn)


def draw_by_weight(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row as many times as its weight, rounded up or down by chance; in random order."""
    counts = (weights + rng.random(len(weights))).astype(int)
    drawn = np.repeat(np.arange(len(weights)), counts)
    return rng.permutation(drawn)
