"""Training LLM-MRD's student on cached features."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dataset_scripts.copies import copy_units, copy_weights
from dataset_scripts.corpus import Row
from modeling_llm_mrd.configuration_llm_mrd import LLMMRDConfig
from modeling_llm_mrd.modeling_llm_mrd import LLMMRDModel
from modeling_shared.detector.standardize import Standardize
from modeling_shared.encoders.feature_store import FeatureStore
from modeling_shared.encoders.features import collate

from ..evaluation.predictions import network_margins
from .options import TrainingOptions
from .rows.sampling import draw_by_weight, draw_copies
from .standardizing import fit_standardize
from .starting import add_encoders, reasoning_widths, start_from


class StudentTask:
    model_type = LLMMRDConfig.model_type
    uses_unlabelled = False

    @staticmethod
    def build_model(rows: Sequence[Row], options: TrainingOptions) -> LLMMRDModel:
        """A student with the views asked for, less those that no training row has."""
        widths = reasoning_widths(rows)
        if len(widths) > 1:
            raise ValueError(
                f"the reasoning embeddings differ in width ({sorted(widths)}); annotate again with --embedder"
            )
        if options.init:
            model = start_from(options, LLMMRDModel)
            if widths - {model.config.teacher_size}:
                raise ValueError(f"{options.init} takes reasoning embeddings {model.config.teacher_size} wide")
            return model
        config = LLMMRDConfig(**options.settings_for(LLMMRDConfig))
        usable_views = _usable_views(config, rows)
        if not usable_views:
            raise ValueError(f"no training row has what the {' or '.join(config.views)} view reads")
        config.views = [view for view in config.views if view in usable_views]
        add_encoders(config, options)
        if widths:
            config.teacher_size = widths.pop()
        model = LLMMRDModel(config)
        start_neutral(model)
        return model

    def __init__(self, model: LLMMRDModel, rows: Sequence[Row], store: FeatureStore, options: TrainingOptions) -> None:
        """`rows` are the training rows: the only ones whose reasoning is ever read."""
        self.model = model
        self.store = store
        self.options = options
        self.features = [store.features(row.post()) for row in rows]
        self.labels = torch.tensor([row.label for row in rows])
        self.units = copy_units(rows)
        self.teacher = {view: teacher_targets(rows, view) for view in model.config.views}
        self.weights = copy_weights(rows) if any(row.weight != 1 for row in rows) else None
        if not options.init:
            self._fit_standardizers()

    def _fit_standardizers(self) -> None:
        for name, standardize in _standardizers(self.model).items():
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
        device = self.model.device
        absent = torch.full((self.model.config.teacher_size,), torch.nan)
        teacher = {
            view: torch.stack([targets.get(row, absent) for row in rows.tolist()]).to(device)
            for view, targets in self.teacher.items()
            if targets
        }
        labels = self.labels[rows].to(device)
        return model(**self.inputs(rows, rng), labels=labels, teacher=teacher).loss

    def inputs(self, rows: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
        posts = [self.drop_a_modality(self.features[row], rng) for row in rows]
        return {"features": collate(posts, self.model.device)}

    def margins(self, rows: Sequence[Row]) -> np.ndarray:
        return network_margins(self.store, rows)

    def drop_a_modality(self, post: dict[str, Tensor], rng: np.random.Generator) -> dict[str, Tensor]:
        """Sometimes keep only a post's text or only its picture, so that the model also meets incomplete posts."""
        if rng.random() >= self.options.modality_dropout:
            return post
        kept = "text" if rng.random() < 0.5 else "image"
        return {kept: post[kept]} if kept in post else post


@torch.no_grad()
def start_neutral(model: LLMMRDModel) -> None:
    """Begin training with even attention, no corrections and no opinion: few posts cannot undo a random start."""
    for name, parameter in model.named_parameters():
        if re.search(r"classifier|\.query\.|corrections\.\d\.3|cross\.(agreement|attention\.out_proj)", name):
            parameter.zero_()
    if model.fusion.attention is not None:
        model.fusion.attention.in_proj_weight[: model.config.hidden_size].zero_()  # The query's third.


def _usable_views(config: LLMMRDConfig, rows: Sequence[Row]) -> set[str]:
    """The views that can read at least one of the rows."""
    features = set()
    for has_text, has_image in {(bool(row.post().text), row.picture is not None) for row in rows}:
        features.update(config.features_for(has_text, has_image))
    feature_of_view = {"text": "text", "image": "image", "cross": "clip_text"}
    return {view for view, feature in feature_of_view.items() if feature in features}


def _standardizers(model: LLMMRDModel) -> dict[str, Standardize]:
    """The module that standardises each feature."""
    found = {view: model.views[view].standardize for view in ("text", "image") if view in model.views}
    if "cross" in model.views:
        cross = model.views["cross"]
        found.update(clip_text=cross.standardize_text, clip_image=cross.standardize_image)
    return found  # type: ignore[return-value]


def teacher_targets(rows: Sequence[Row], view: str) -> dict[int, Tensor]:
    """The embeddings of the teacher's reasoning on a view (f'_v in the paper), by row number.

    They are standardised per dimension: a softmax over raw embeddings is flat, and teaches nothing.
    """
    vectors = {}
    for number, row in enumerate(rows):
        embedding = row.columns.get(f"{view}_reasoning_embedding")
        if embedding is not None:
            vectors[number] = torch.tensor(embedding)
    if not vectors:
        return {}
    width = len(next(iter(vectors.values())))
    standardize = Standardize(width)
    fit_standardize(standardize, (vector[None] for vector in vectors.values()))
    return {number: standardize(vector) for number, vector in vectors.items()}
