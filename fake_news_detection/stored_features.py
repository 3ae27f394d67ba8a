"""A dataset's rows, with their features from the cache."""

import logging

from accelerate import Accelerator

from dataset_scripts.corpus import Row
from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.encoders.feature_store import FeatureStore
from modeling_shared.posts.post_error import PostError

from .feature_cache import CachedFeatureStore, FeatureCache

logger = logging.getLogger(__name__)


def stored_features(model: DetectorModel, rows: list[Row], split: str) -> tuple[CachedFeatureStore, list[Row]]:
    """A store with the features of those rows that the model can read, and those rows."""
    store = CachedFeatureStore(model, FeatureCache())
    rows = readable(rows, split, store)
    if not rows:
        raise ValueError(f"the checkpoint can read none of the {split} posts")
    load_features(store, rows)
    return store, rows


def readable(rows: list[Row], split: str, store: FeatureStore) -> list[Row]:
    """The rows that have something that the model reads. It warns of the others."""
    kept = [row for row in rows if store.keys(row.post())]
    if len(kept) < len(rows):
        logger.warning("%d %s rows are not used: they lack what this model reads", len(rows) - len(kept), split)
    return kept


def load_features(store: CachedFeatureStore, rows: list[Row], accelerator: Accelerator | None = None) -> None:
    """Fill the store for these rows, sharing the work among the processes. A damaged picture is an error."""
    posts = [row.post() for row in rows]
    if accelerator and accelerator.num_processes > 1:
        store.load(posts, accelerator.process_index, accelerator.num_processes)
        accelerator.wait_for_everyone()
        with accelerator.local_main_process_first():  # Where machines do not share the cache, each encodes the rest.
            store.load(posts)
    else:
        store.load(posts)
    for row in rows:
        if row.picture and row.picture.digest in store.unreadable:
            raise PostError(f"row {row.id}: {store.unreadable[row.picture.digest]}")
    store.model.encoders.clear()  # Their memory is better spent on the features.
