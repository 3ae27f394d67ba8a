"""From posts' features to answers. The pipeline, training's metrics and `evaluate` all score here."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..encoders.features import collate
from ..posts.post import UNLABELLED
from .familiarity import unfamiliar_kinds
from .modeling_detector import DetectorModel, DetectorOutput
from .unsure_rule import Rule, sigmoid
from .verdicts import Verdict


class Answers(NamedTuple):
    probabilities: np.ndarray  # Of fake.
    without_verdicts: np.ndarray  # The same, from the model alone.
    unsure: np.ndarray
    unfamiliar: list[list[str]]
    output: DetectorOutput


@torch.no_grad()
def score(
    model: DetectorModel,
    texts: Sequence[str],
    features: Sequence[dict[str, Tensor]],
    rule: Rule,
    transductive: bool,
    verdicts: Sequence[Verdict],
) -> Answers:
    """Score one batch, given each post's cleaned text, its features, and the verdict to weigh (or NO_VERDICT)."""
    given = np.array(verdicts)
    has_verdict = given[:, 0] != UNLABELLED
    options: dict[str, Any] = {"transductive": True} if transductive else {}
    if transductive and has_verdict.any():  # A verdict in the graph as well would count twice.
        options["pseudo_label_share"] = 0.0
    output = model(features=collate(features, model.device), **options)
    own_log_odds = output.logits.float().diff()[:, 0].cpu().double().numpy()
    weighed = model.config.verdict_weights().weigh(own_log_odds, given) if has_verdict.any() else own_log_odds
    log_odds = weighed + rule.shift
    unfamiliar = unfamiliar_kinds(model.trust.distances(texts, features), model.config.unfamiliar_above, log_odds)
    unsure = rule.is_unsure(log_odds, has_verdict) | np.array([bool(kinds) for kinds in unfamiliar])
    return Answers(sigmoid(log_odds), sigmoid(own_log_odds + rule.shift), unsure, unfamiliar, output)
