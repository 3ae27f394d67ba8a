"""Clusters of posts on one subject, which stand in for events where a dataset names none."""

import math
import warnings

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from dataset_scripts.copies import connected
from dataset_scripts.corpus import Row
from modeling_shared.detector.familiarity import embedding
from modeling_shared.encoders.feature_store import FeatureStore, in_steps

MAX_TOPICS = 200
MAX_CLUSTERED = 20_000
# k-means cuts a large story into several clusters, which must not be on both sides of a fold.
SAME_TOPIC_COSINE = 0.75


def cluster_topics(store: FeatureStore, rows: list[Row], groups: np.ndarray, seed: int) -> np.ndarray:
    """Each row's topic, by k-means over the encoders' embeddings. A group of copies goes with its first row."""
    _, first_rows, group_of = np.unique(groups, return_index=True, return_inverse=True)
    leaders = [rows[i] for i in first_rows.tolist()]
    drawn = np.random.default_rng(seed).permutation(len(leaders))[:MAX_CLUSTERED]
    count = min(MAX_TOPICS, math.ceil(math.sqrt(len(leaders))))
    clusters = KMeans(count, n_init=1, max_iter=20, random_state=seed)
    sample = _embeddings(store, [leaders[i] for i in drawn])
    # On one thread, so that every process of a run, and a resumed one, gets the same. Fewer topics will do.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        clusters.fit(sample)
    centres = normalize(clusters.cluster_centers_ - sample.mean(0))
    topic_of_cluster = connected(count, *np.nonzero(centres @ centres.T > SAME_TOPIC_COSINE))
    nearest = [clusters.predict(_embeddings(store, step)) for step in in_steps(leaders, MAX_CLUSTERED)]
    return topic_of_cluster[np.concatenate(nearest)][group_of]


def _embeddings(store: FeatureStore, rows: list[Row]) -> np.ndarray:
    """The text's embedding beside the picture's, with zeros for what a post lacks."""
    config = store.model.config
    names = [name for modality in ("text", "image") for name in config.features_of(modality)[:1]]
    posts = [store.features(row.post()) for row in rows]
    parts = []
    for name in names:
        absent = torch.zeros(config.width_of(name))
        parts.append(torch.stack([embedding(post, name).cpu() if name in post else absent for post in posts]))
    return torch.cat(parts, dim=1).numpy()
