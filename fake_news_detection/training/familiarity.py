"""Record what the training posts are like, in a form that holds none of them."""

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor
from torch.nn.functional import normalize

from dataset_scripts.corpus import Row
from modeling_shared.detector.familiarity import KIND_OF, WORD_BITS, embedding, hash_words
from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.encoders.feature_store import FeatureStore

# A word is known if this share of the texts has it, and at least two: a sprinkling of French is no training in it.
KNOWN_WORD_SHARE = 1 / 5000
MAX_CENTRES, ITEMS_A_CENTRE, SMALLEST_CLUSTER = 256, 10, 3
MAX_CLUSTERED = 20_000


def fit_familiarity(store: FeatureStore, rows: list[Row]) -> None:
    model, posts, tensors = store.model, [row.post() for row in rows], {}
    if model.config.features_of("text") and (texts := {post.text for post in posts if post.text}):
        counts = np.bincount(np.concatenate([np.unique(hash_words(text)) for text in texts]), minlength=WORD_BITS)
        known = counts >= max(2, KNOWN_WORD_SHARE * len(texts))
        tensors["words"] = torch.from_numpy(np.packbits(known, bitorder="little"))
    for modality in KIND_OF:
        for name in model.config.features_of(modality)[:1]:
            distinct = {post.key(modality): post for post in posts if name in store.keys(post)}
            sample = [distinct[key] for key in sorted(distinct)[:MAX_CLUSTERED]]  # The keys are digests, so at random.
            if len(sample) >= ITEMS_A_CENTRE:
                vectors = torch.stack([embedding(store.features(post), name) for post in sample]).cpu()
                tensors |= {f"{name}_mean": vectors.mean(0), f"{name}_centres": _centres(vectors)}
    update_summary(model, tensors)


def update_summary(model: DetectorModel, tensors: dict[str, Tensor]) -> None:
    """Set buffers of the model's `DataSummary`, and their shapes in its config, which must agree for it to load."""
    for name, tensor in tensors.items():
        model.trust.register_buffer(name, tensor.to(model.device))
        model.config.trust_shapes[name] = list(tensor.shape)


def _centres(vectors: Tensor) -> Tensor:
    count = min(MAX_CENTRES, max(2, len(vectors) // ITEMS_A_CENTRE))
    clusters = KMeans(count, init="random", n_init=1, max_iter=10, random_state=0)
    clusters.fit(normalize(vectors - vectors.mean(0)).numpy())
    is_shared = np.bincount(clusters.labels_, minlength=count) >= SMALLEST_CLUSTER
    # Rounded, because the order in which threads add up would make equal runs differ.
    return normalize(torch.from_numpy(clusters.cluster_centers_[is_shared])).half().float()
