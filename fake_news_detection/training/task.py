"""What the training loop needs to know of a model and its rows."""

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
