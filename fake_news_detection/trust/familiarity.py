"""Record what the training posts are like, in a form that holds none of them."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor
from torch.nn.functional import normalize

from dataset_scripts.corpus import Row
from modeling_shared.detector.familiarity import WORD_BITS, embedding, hash_words
from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.encoders.feature_store import FeatureStore
from modeling_shared.posts.post import Post

from ..evaluation.predictions import HeldOut

# A word is known if this share of the texts has it, and at least two: a sprinkling of French is no training in it.
KNOWN_WORD_SHARE = 1 / 5000
MAX_CENTRES = 256
ITEMS_A_CENTRE = 10
SMALLEST_CLUSTER = 3
MAX_CLUSTERED = 20_000


def fit_familiarity(store: FeatureStore, rows: list[Row]) -> None:
    """Give the store's model the common words of these training rows, and the clusters of their pictures."""
    model = store.model
    posts = [row.post() for row in rows]
    texts = {post.text for post in posts if post.text}
    tensors = {}
    if texts and model.config.features_of("text"):
        tensors["words"] = _known_words(texts)
    for name in model.config.features_of("image")[:1]:
        sample = _distinct_pictures([post for post in posts if name in store.keys(post)])
        if len(sample) >= ITEMS_A_CENTRE:
            vectors = torch.stack([embedding(store.features(post), name) for post in sample]).cpu()
            tensors[f"{name}_mean"] = vectors.mean(0)
            tensors[f"{name}_centres"] = _centres(vectors)
    update_summary(model, tensors)


def held_out_distances(parts: Sequence[HeldOut]) -> dict[str, np.ndarray]:
    """By kind, how far each post is from the training posts of its own model. NaN where that cannot be measured."""
    total = sum(len(part.rows) for part in parts)
    distances: dict[str, np.ndarray] = defaultdict(lambda: np.full(total, np.nan))
    start = 0
    for store, rows in parts:
        posts = [row.post() for row in rows]
        texts = [post.text for post in posts]
        features = [store.features(post) for post in posts]
        for kind, values in store.model.trust.distances(texts, features).items():
            distances[kind][start : start + len(rows)] = values
        start += len(rows)
    return distances


def update_summary(model: DetectorModel, tensors: dict[str, Tensor]) -> None:
    """Set buffers of the model's `DataSummary`, and their shapes in its config, which must agree for it to load."""
    for name, tensor in tensors.items():
        model.trust.register_buffer(name, tensor.to(model.device))
        model.config.trust_shapes[name] = list(tensor.shape)


def _known_words(texts: set[str]) -> Tensor:
    """A packed bit for each word hash: whether enough of the texts have it."""
    hashes = np.concatenate([np.unique(hash_words(text)) for text in texts])
    counts = np.bincount(hashes, minlength=WORD_BITS)
    is_known = counts >= max(2, KNOWN_WORD_SHARE * len(texts))
    return torch.from_numpy(np.packbits(is_known, bitorder="little"))


def _distinct_pictures(posts: list[Post]) -> list[Post]:
    """One post for each distinct picture, up to MAX_CLUSTERED of them."""
    distinct = {post.key("image"): post for post in posts}
    keys = sorted(distinct)[:MAX_CLUSTERED]  # The keys are digests, so this is a random sample.
    return [distinct[key] for key in keys]


def _centres(vectors: Tensor) -> Tensor:
    """The unit k-means centres of the centred vectors, less those of clusters small enough to reveal a post."""
    count = min(MAX_CENTRES, max(2, len(vectors) // ITEMS_A_CENTRE))
    clusters = KMeans(count, init="random", n_init=1, max_iter=10, random_state=0)
    clusters.fit(normalize(vectors - vectors.mean(0)).numpy())
    is_shared = np.bincount(clusters.labels_, minlength=count) >= SMALLEST_CLUSTER
    centres = normalize(torch.from_numpy(clusters.cluster_centers_[is_shared]))
    # Rounded, because the order in which threads add up would make equal runs differ.
    return centres.half().float()
