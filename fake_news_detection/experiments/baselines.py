"""The plain baselines: logistic regression on character TF-IDF, or on a model's frozen features."""

import numpy as np
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from dataset_scripts.copies import copy_weights
from dataset_scripts.corpus import Row
from modeling_shared.encoders.feature_store import FeatureStore

from ..training.rows.splits import pick

TF_IDF_STRENGTH = 10
PROBE_STRENGTHS = (0.001, 0.01, 0.1)
FOLDS = 5


def probe_inputs(rows: list[Row], store: FeatureStore) -> dict[str, np.ndarray]:
    """The model's own features, averaged over tokens; zero where a post lacks one."""
    posts = [store.features(row.post()) for row in rows]
    inputs = {}
    for name in dict.fromkeys(name for post in posts for name in post):
        # Posts with one text or picture share one tensor, which is averaged once.
        distinct = {id(post[name]): post[name] for post in posts if name in post}
        means = {key: tokens.float().mean(0) for key, tokens in distinct.items()}
        zero = torch.zeros_like(next(iter(means.values())))
        vectors = [means[id(post[name])] if name in post else zero for post in posts]
        inputs[name] = torch.stack(vectors).numpy()
    if len(inputs) > 1:
        inputs["all features"] = np.concatenate(list(inputs.values()), axis=1)
    return inputs


def probe_margins(rows: list[Row], train: np.ndarray, inputs: np.ndarray | None, strength: float) -> np.ndarray:
    """Logistic regression on `inputs`, or without them on character TF-IDF, fitted to the rows that `train` marks."""
    labels = np.array([row.label for row in rows])
    weights = copy_weights(rows)
    if inputs is None:
        vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), min_df=2, sublinear_tf=True)
        vectorizer.fit([row.post().text for row in pick(rows, train)])
        features = vectorizer.transform([row.post().text for row in rows])
    else:
        scaler = StandardScaler().fit(inputs[train], sample_weight=weights[train])
        features = scaler.transform(inputs)
    probe = LogisticRegression(C=strength, max_iter=300)
    probe.fit(features[train], labels[train], sample_weight=weights[train])
    return probe.decision_function(features)


def out_of_fold(rows: list[Row], folds: np.ndarray, inputs: np.ndarray | None, strength: float) -> np.ndarray:
    """Each row's margin, from the probe that was fitted without its fold."""
    margins_by_fold = [probe_margins(rows, folds != fold, inputs, strength) for fold in range(FOLDS)]
    return np.choose(folds, margins_by_fold)
