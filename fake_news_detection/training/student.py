"""Training LLM-MRD's student on cached features."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dataset_scripts.corpus import Row
from modeling_llm_mrd.configuration_llm_mrd import LLMMRDConfig
from modeling_llm_mrd.modeling_llm_mrd import LLMMRDModel
from modeling_shared.detector.standardize import Standardize
from modeling_shared.encoders.feature_store import FeatureStore

from .options import TrainingOptions
from .post_task import PostTask
from .standardizing import fit_standardize
from .starting import add_encoders, reasoning_widths, start_from


class StudentTask(PostTask):
    model_type = LLMMRDConfig.model_type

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
        super().__init__(model, rows, store, options)
        self.teacher = {view: teacher_targets(rows, view) for view in model.config.views}

    def standardizers(self) -> Mapping[str, Standardize]:
        views = self.model.views
        found = {view: views[view].standardize for view in ("text", "image") if view in views}
        if "cross" in views:
            found.update(clip_text=views["cross"].standardize_text, clip_image=views["cross"].standardize_image)
        return found

    def targets(self, rows: np.ndarray) -> dict[str, Any]:
        absent = torch.full((self.model.config.teacher_size,), torch.nan)
        teacher = {
            view: torch.stack([targets.get(row, absent) for row in rows.tolist()]).to(self.model.device)
            for view, targets in self.teacher.items()
            if targets
        }
        return super().targets(rows) | {"teacher": teacher}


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
