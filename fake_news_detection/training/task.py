from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from torch import Tensor

from dataset_scripts.corpus import Row


class Task(Protocol):
    """What the training loop needs to know of a model and its training rows."""

    model: Any

    def plan_epoch(self, rng: np.random.Generator) -> np.ndarray:
        """The training rows of one epoch, by number, in order."""

    def loss(self, model: Any, rows: np.ndarray, rng: np.random.Generator) -> Tensor:
        """The mean loss of these rows. `model` is `self.model` as Accelerate wraps it."""

    def margins(self, rows: Sequence[Row]) -> np.ndarray:
        """The fake logit less the real one, as the pipeline would give them."""
