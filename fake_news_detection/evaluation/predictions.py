"""Run a model on a dataset's rows, from stored features."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from dataset_scripts.corpus import Row
from modeling_shared.detector.margins import Margins
from modeling_shared.detector.scoring import score
from modeling_shared.detector.unsure_rule import Rule
from modeling_shared.detector.verdicts import NO_VERDICT, read_verdict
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


class HeldOut(NamedTuple):
    """Labelled rows, and a store whose model has not trained on them."""

    store: FeatureStore
    rows: list[Row]


def model_inputs(
    store: FeatureStore, rows: Sequence[Row], transductive: bool = False, with_wording: bool = True
) -> list[dict[str, Tensor]]:
    """Each row's features, condensed to what the model's `forward` needs."""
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
    for batch in _batches(rows, transductive):
        features = collate(model_inputs(store, batch, transductive, with_wording), model.device)
        batches.append(model(features=features, **options).margins)
    network, wording, has_picture = join_margins(batches)
    return Margins(network.double(), wording.double(), has_picture)


def join_margins(parts: Sequence[Margins]) -> Margins:
    return Margins(*(torch.cat(values).cpu() for values in zip(*parts, strict=True)))


def network_margins(store: FeatureStore, rows: Sequence[Row], **options: Any) -> np.ndarray:
    """The raw margins of the paper's model alone."""
    return raw_margins(store, rows, with_wording=False, **options).network.numpy()


def score_rows(
    store: FeatureStore,
    rows: Sequence[Row],
    rule: Rule | None = None,
    transductive: bool = False,
    use_verdicts: bool = False,
) -> Scored:
    """Score the rows as the pipeline would: with the model's calibration, and by default its own rule."""
    model = store.model.eval()
    probabilities = []
    unsure = []
    embeddings = []
    for batch in _batches(rows, transductive):
        texts = [row.post().text for row in batch]
        inputs = model_inputs(store, batch, transductive)
        verdicts = [read_verdict(row.columns) if use_verdicts else NO_VERDICT for row in batch]
        answers = score(model, texts, inputs, rule or model.rule(), transductive, verdicts)
        probabilities.append(answers.probabilities)
        unsure.append(answers.unsure)
        embeddings.append(answers.output["pooler_output"].float().cpu().numpy())
    labels = np.array([row.label for row in rows])
    return Scored(rows, labels, np.concatenate(probabilities), np.concatenate(unsure), np.concatenate(embeddings))


def measure_rows(store: FeatureStore, rows: list[Row]) -> Metrics:
    return measure_together([HeldOut(store, rows)])


def measure_together(parts: Sequence[HeldOut], **options: bool) -> Metrics:
    """The scores of all the parts' rows, each answered by its own model. `options` go to `score_rows`."""
    scored = [score_rows(store, rows, None, **options) for store, rows in parts if rows]
    if not scored:
        return {"n": 0}
    labels = np.concatenate([part.labels for part in scored])
    probabilities = np.concatenate([part.probabilities for part in scored])
    unsure = np.concatenate([part.unsure for part in scored])
    return compute_metrics(labels, probabilities, unsure)


def _batches(rows: Sequence[Row], transductive: bool) -> Iterator[list[Row]]:
    """Transductive scoring links the posts to one another, so they are then one batch."""
    batch_size = len(rows) if transductive else ROWS_PER_BATCH
    return in_steps(rows, batch_size)


def _features_of(row: Row, store: FeatureStore, transductive: bool, with_wording: bool) -> dict[str, Tensor]:
    post = row.post()
    try:
        features = store.features(post) | store.model.read_extras(row.columns, transductive)
    except PostError as error:
        raise PostError(f"row {row.id}: {error}") from None
    return features | store.wording(post) if with_wording else features
