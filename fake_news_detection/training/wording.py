"""Fit the linear model on wording, and choose its share of the logits."""

import warnings
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, hstack
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from dataset_scripts.corpus import Row
from modeling_shared.detector.margins import Calibration
from modeling_shared.posts.grams import BUCKETS, count_grams
from modeling_shared.posts.post import LABELS, UNLABELLED

from .calibration import Targets, fit_temperature
from .data import even_weights, pick

MIN_POSTS_A_GRAM = 2
MIN_POSTS_A_SHARE = 40
INVERSE_PENALTIES = (3, 10, 30, 100)
SHARES = np.linspace(0.1, 0.9, 9)


def fit_wording(model: Any, train: list[Row], validation: list[Row], network_margins: np.ndarray) -> Calibration:
    """Fit the model's wording weights, and return their shares. Validation chooses those and the penalty together.

    Where the model has weights for wording already, from `--init`, their margin is one more input to the regression.
    """
    rows = [row for row in train if row.label != UNLABELLED and row.post().text] if model.wording else []
    if len({row.label for row in rows}) < len(LABELS):
        return Calibration()
    labels, weights = np.array([row.label for row in rows]), even_weights(rows)
    counts, held_out = (_log_counts(some, model.config.longest_gram) for some in (rows, validation))
    old_idf, old_weight = (buffer.cpu().numpy() for buffer in (model.wording.idf, model.wording.weight))
    idf = _gram_scales(counts, labels, weights)
    idf = np.where(idf > 0, idf, old_idf)
    if not len(kept := np.flatnonzero(idf)):
        return Calibration()
    inherited = (old_weight * old_idf)[kept] / idf[kept]
    values, held_values = (normalize((one[:, kept] * idf[kept]).tocsr()) for one in (counts, held_out))
    inputs, has_text = hstack([values, (values @ inherited)[:, None]], format="csr"), np.diff(held_out.indptr) > 0

    candidates, kinds = [], _kinds(model, validation)
    targets = [Targets.of(pick(validation, kind)) for kind in kinds]
    for inverse_penalty in INVERSE_PENALTIES:
        regression = LogisticRegression(C=inverse_penalty, solver="liblinear", dual=True, tol=0.01, random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Validation judges the result.
            regression.fit(inputs, labels, sample_weight=weights)
        weight, bias = regression.coef_[0, :-1] + regression.coef_[0, -1] * inherited, regression.intercept_[0]
        margins = (held_values @ weight + bias) * has_text
        best = [
            _best_share(network_margins[kind], margins[kind], own) for kind, own in zip(kinds, targets, strict=True)
        ]
        losses, shares = zip(*best, strict=True)
        candidates.append((sum(losses), shares, weight, bias))
    _, shares, weight, bias = min(candidates, key=lambda candidate: candidate[0])
    model.wording.idf.copy_(torch.from_numpy(idf))
    model.wording.weight[kept] = torch.from_numpy(weight).float().to(model.wording.weight)
    model.wording.bias.fill_(bias)
    return Calibration(wording_share=shares[0], wording_share_with_picture=shares[1] if len(shares) > 1 else None)


def _kinds(model: Any, rows: list[Row]) -> list[np.ndarray]:
    """Masks of the posts without a picture and with one, where there are enough of both; else one of them all."""
    pictures = [row.picture for row in rows]
    has_picture = np.array([picture is not None for picture in pictures])
    is_mixed = min(pictures.count(None), len(set(pictures) - {None})) >= MIN_POSTS_A_SHARE
    return [~has_picture, has_picture] if is_mixed and model.config.features_of("image") else [np.ones(len(rows), bool)]


def _best_share(network: np.ndarray, wording: np.ndarray, targets: Targets) -> tuple[float, float]:
    """The lowest loss, summed over the rows, and the share that gives it."""
    losses = [fit_temperature((1 - share) * network + share * wording, targets)[1] for share in SHARES]
    return min(losses) * targets.weights.sum(), round(float(SHARES[np.argmin(losses)]), 1)


def _log_counts(rows: list[Row], longest: int) -> csr_array:
    nothing = torch.zeros(0, 2, dtype=torch.long)
    grams = [count_grams(text, longest) if (text := row.post().text) else nothing for row in rows]
    buckets, counts = torch.cat(grams).T.int().contiguous().numpy()
    starts = np.cumsum([0, *map(len, grams)], dtype=np.int32)
    return csr_array((1 + np.log(counts, dtype="f4"), buckets, starts), (len(rows), BUCKETS))


def _gram_scales(counts: csr_array, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """idf |r|^1/2, where r is the gram's naive Bayes log-ratio (Wang and Manning, 2012); 0 for a rare gram."""
    posts, has = np.bincount(counts.indices, minlength=BUCKETS), (counts > 0).T
    is_kept = posts >= MIN_POSTS_A_GRAM
    real, fake = (1 + (has @ (weights * (labels == label)))[is_kept] for label in range(len(LABELS)))
    scales = np.zeros(BUCKETS, "f4")
    idf = np.log((1 + len(labels)) / (1 + posts[is_kept])) + 1
    scales[is_kept] = idf * np.abs(np.log(fake / fake.sum()) - np.log(real / real.sum())) ** 0.5
    return scales
