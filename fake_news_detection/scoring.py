"""Score a dataset's rows from stored features, as the pipeline would from the posts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dataset_scripts.corpus import Row
from modeling_shared.feature_store import FeatureStore, in_steps
from modeling_shared.features import collate
from modeling_shared.post_error import PostError
from modeling_shared.trust import Rule, margins_of, unfamiliar_kinds

from .metrics import Metrics, compute_metrics

SCORING_BATCH = 128


class Predictions(NamedTuple):
    margins: np.ndarray  # The fake logit less the real one.
    embeddings: np.ndarray


def model_inputs(
    store: FeatureStore, rows: Sequence[Row], transductive: bool = False, with_wording: bool = True
) -> list[dict[str, Tensor]]:
    model, posts = store.model, []
    for some in in_steps(rows, SCORING_BATCH):
        batch = []
        for row in some:
            try:
                post, extras = row.post(), model.read_extras(row.columns, transductive)
                batch.append(store.features(post) | model.read_wording(post.text if with_wording else "") | extras)
            except PostError as error:
                raise PostError(f"row {row.id}: {error}") from None
        posts += model.condense(batch)
    return posts


@torch.no_grad()
def predict(store: FeatureStore, rows: Sequence[Row], transductive: bool = False) -> Predictions:
    model, mode = store.model.eval(), {"transductive": True} if transductive else {}
    outputs = [
        model(features=collate(model_inputs(store, some, transductive), model.device), **mode)
        for some in in_steps(rows, len(rows) if transductive else SCORING_BATCH)
    ]
    embeddings = torch.cat([output.pooler_output for output in outputs]).float().cpu().numpy()
    return Predictions(margins_of(torch.cat([output.logits for output in outputs])), embeddings)


def distances_of(store: FeatureStore, rows: Sequence[Row]) -> dict[str, np.ndarray]:
    posts = [row.post() for row in rows]
    return store.model.trust.distances([post.text for post in posts], [store.features(post) for post in posts])


def answers(
    store: FeatureStore, rows: Sequence[Row], margins: np.ndarray, rule: Rule | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's probability of being fake, and whether it is unsure."""
    rule, limits = rule or store.model.rule(), store.model.config.unfamiliar_above
    return rule.apply(margins, unfamiliar_kinds(distances_of(store, rows), limits, margins + rule.shift))


def score_rows(store: FeatureStore, rows: Sequence[Row], transductive: bool = False) -> Metrics:
    if not rows:
        return {"n": 0}
    margins = predict(store, rows, transductive).margins
    return compute_metrics(np.array([row.label for row in rows]), *answers(store, rows, margins))
