"""Training a model that reads each post on its own, from cached features."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dataset_scripts.copies import copy_units, copy_weights
from dataset_scripts.corpus import Row
from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.detector.standardize import Standardize
from modeling_shared.encoders.feature_store import FeatureStore
from modeling_shared.encoders.features import collate

from ..evaluation.predictions import network_margins
from .options import TrainingOptions
from .rows.sampling import draw_by_weight, draw_copies
from .standardizing import fit_standardize


class PostTask:
    uses_unlabelled = False

    def __init__(
        self, model: DetectorModel, rows: Sequence[Row], store: FeatureStore, options: TrainingOptions
    ) -> None:
        self.model = model
        self.store = store
        self.options = options
        self.features = [store.features(row.post()) for row in rows]
        self.labels = torch.tensor([row.label for row in rows])
        self.units = copy_units(rows)
        self.weights = copy_weights(rows) if any(row.weight != 1 for row in rows) else None
        if not options.init:
            self._fit_standardizers()

    def standardizers(self) -> Mapping[str, Standardize]:
        """The module that standardises each feature."""
        raise NotImplementedError

    def _fit_standardizers(self) -> None:
        for name, standardize in self.standardizers().items():
            # Posts with one text or picture share one tensor, so each counts once.
            distinct = {id(post[name]): post[name] for post in self.features if name in post}
            fit_standardize(standardize, distinct.values())

    def plan_epoch(self, rng: np.random.Generator) -> np.ndarray:
        """Draw every picture or text equally often, each time as a fresh post, so that a viral one cannot dominate."""
        if self.weights is not None:
            return draw_by_weight(self.weights, rng)
        drawn = draw_copies(self.units, self.options.posts_per_image, rng, repeat=True)
        return rng.permutation(drawn)

    def loss(self, model: nn.Module, rows: np.ndarray, rng: np.random.Generator) -> Tensor:
        return model(**self.inputs(rows, rng), **self.targets(rows)).loss

    def inputs(self, rows: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
        posts = [self.drop_a_modality(self.features[row], rng) for row in rows]
        return {"features": collate(posts, self.model.device)}

    def targets(self, rows: np.ndarray) -> dict[str, Any]:
        return {"labels": self.labels[rows].to(self.model.device)}

    def margins(self, rows: Sequence[Row]) -> np.ndarray:
        return network_margins(self.store, rows)

    def drop_a_modality(self, post: dict[str, Tensor], rng: np.random.Generator) -> dict[str, Tensor]:
        """Sometimes keep only a post's text or only its picture, so that the model also meets incomplete posts."""
        if rng.random() >= self.options.modality_dropout:
            return post
        kept = "text" if rng.random() < 0.5 else "image"
        return {kept: post[kept]} if kept in post else post
