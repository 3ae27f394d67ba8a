"""Fit the linear model on wording, and choose its share of the logits."""

import numpy as np
import torch
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression

from dataset_scripts.corpus import Row, picture_weights
from modeling_shared.posts import LABELS, UNLABELLED
from modeling_shared.wording import BUCKETS, count_grams

from .calibration import fit_temperature
from .task import Task

MIN_POSTS_A_GRAM = 2
INVERSE_PENALTY = 30
SHARES = np.linspace(0.1, 0.9, 9)


def fit_wording(task: Task, train: list[Row], validation: list[Row]) -> None:
    """After the network, which is trained without it. A model that has no such part is left as it is."""
    model = task.model
    rows = [row for row in train if row.label != UNLABELLED and row.post().text] if model.wording else []
    if len({row.label for row in rows}) < len(LABELS):
        return
    grams = [count_grams(row.post().text) for row in rows]
    buckets, counts = torch.cat(grams).T.int().numpy()
    starts = np.cumsum([0, *map(len, grams)], dtype=np.int32)
    kept = np.flatnonzero(np.bincount(buckets) >= MIN_POSTS_A_GRAM)
    if not len(kept):
        return
    tf_idf = TfidfTransformer(sublinear_tf=True)
    values = tf_idf.fit_transform(csr_array((counts.astype("f4"), buckets, starts), (len(rows), BUCKETS))[:, kept])
    regression = LogisticRegression(C=INVERSE_PENALTY, solver="liblinear", dual=True, max_iter=1000, random_state=0)
    regression.fit(values, [row.label for row in rows], sample_weight=picture_weights(rows))
    for buffer, learned in ((model.wording.idf, tf_idf.idf_), (model.wording.weight, regression.coef_[0])):
        buffer[kept] = torch.from_numpy(learned).to(buffer)
    model.wording.bias.fill_(regression.intercept_[0])

    def margins_with(share: float) -> np.ndarray:
        model.config.wording_share = share
        return task.margins(validation)

    network, wording = margins_with(0.0), margins_with(1.0)
    losses = [fit_temperature((1 - share) * network + share * wording, validation)[1] for share in SHARES]
    model.config.wording_share = round(float(SHARES[np.argmin(losses)]), 1)
