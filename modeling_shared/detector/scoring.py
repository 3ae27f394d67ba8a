"""From posts' features to answers. The pipeline, training's metrics and `evaluate` all score here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..encoders.features import collate
from .familiarity import unfamiliar_kinds
from .modeling_detector import DetectorModel, DetectorOutput
from .unsure_rule import Rule, sigmoid


class Answers(NamedTuple):
    probabilities: np.ndarray  # Of fake.
    unsure: np.ndarray
    unfamiliar: list[list[str]]
    output: DetectorOutput


@torch.no_grad()
def score(
    model: DetectorModel, texts: Sequence[str], features: Sequence[dict[str, Tensor]], rule: Rule, transductive: bool
) -> Answers:
    """Score one batch, given each post's cleaned text and its features."""
    options = {"transductive": True} if transductive else {}
    output = model(features=collate(features, model.device), **options)
    log_odds = output.logits.float().diff()[:, 0].cpu().double().numpy() + rule.shift
    unfamiliar = unfamiliar_kinds(model.trust.distances(texts, features), model.config.unfamiliar_above, log_odds)
    unsure = rule.is_unsure(log_odds) | np.array([bool(kinds) for kinds in unfamiliar])
    return Answers(sigmoid(log_odds), unsure, unfamiliar, output)
