"""Run a model on a dataset's rows, from stored features."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from dataset_scripts.corpus import Row
from modeling_shared.detector.margins import Margins
from modeling_shared.detector.scoring import score
from modeling_shared.detector.unsure_rule import Rule
from modeling_shared.encoders.feature_store import FeatureStore, in_steps
from modeling_shared.encoders.features import collate
from modeling_shared.posts.post_error import PostError

from .metrics import Metrics, compute_metrics

ROWS_PER_BATCH = 128


class Scored(NamedTuple):
    """Rows, and what the pipeline answers for them."""

    rows: Sequence[Row]
    labels: np.ndarray
    probabilities: np.ndarray
    unsure: np.ndarray
    embeddings: np.ndarray


def model_inputs(
    store: FeatureStore, rows: Sequence[Row], transductive: bool = False, with_wording: bool = True
) -> list[dict[str, Tensor]]:
    inputs = []
    for batch in in_steps(rows, ROWS_PER_BATCH):
        features = [_features_of(row, store, transductive, with_wording) for row in batch]
        inputs += store.model.condense(features)
    return inputs


@torch.no_grad()
def raw_margins(store: FeatureStore, rows: Sequence[Row], with_wording: bool = True, **options: Any) -> Margins:
    """The margins before any calibration, on the CPU. `options` go to the model, as GLPN's `transductive` does."""
    model = store.model.eval()
    transductive = options.get("transductive", False)
    batches = []
    for batch in in_steps(rows, len(rows) if transductive else ROWS_PER_BATCH):
        features = collate(model_inputs(store, batch, transductive, with_wording), model.device)
        batches.append(model(features=features, **options).margins)
    network, wording, has_picture = (torch.cat(parts).cpu() for parts in zip(*batches, strict=True))
    return Margins(network.double(), wording.double(), has_picture)


def network_margins(store: FeatureStore, rows: Sequence[Row], **options: Any) -> np.ndarray:
    """The raw margins of the paper's model alone."""
    return raw_margins(store, rows, with_wording=False, **options).network.numpy()


def score_rows(
    store: FeatureStore, rows: Sequence[Row], rule: Rule | None = None, transductive: bool = False
) -> Scored:
    """With the model's calibration, and by default its own rule."""
    model = store.model.eval()
    probabilities, unsure, embeddings = [], [], []
    for batch in in_steps(rows, len(rows) if transductive else ROWS_PER_BATCH):
        texts = [row.post().text for row in batch]
        answers = score(model, texts, model_inputs(store, batch, transductive), rule or model.rule(), transductive)
        probabilities.append(answers.probabilities)
        unsure.append(answers.unsure)
        embeddings.append(answers.output["pooler_output"].float().cpu().numpy())
    labels = np.array([row.label for row in rows])
    return Scored(rows, labels, np.concatenate(probabilities), np.concatenate(unsure), np.concatenate(embeddings))


def measure_rows(store: FeatureStore, rows: Sequence[Row], transductive: bool = False) -> Metrics:
    if not rows:
        return {"n": 0}
    scored = score_rows(store, rows, transductive=transductive)
    return compute_metrics(scored.labels, scored.probabilities, scored.unsure)


def _features_of(row: Row, store: FeatureStore, transductive: bool, with_wording: bool) -> dict[str, Tensor]:
    post = row.post()
    try:
        features = store.features(post) | store.model.read_extras(row.columns, transductive)
    except PostError as error:
        raise PostError(f"row {row.id}: {error}") from None
    return features | store.wording(post) if with_wording else features
