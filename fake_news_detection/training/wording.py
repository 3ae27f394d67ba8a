"""Fit the linear model on wording, and choose its share of the logits."""

import warnings
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array, hstack
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from dataset_scripts.corpus import Row
from modeling_shared.detector.configuration_detector import DetectorConfig
from modeling_shared.detector.margins import Calibration
from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.posts.grams import BUCKETS, count_grams
from modeling_shared.posts.post import LABELS, UNLABELLED

from .calibration import Targets, fit_temperature
from .data import even_weights, pick

MIN_POSTS_A_GRAM = 2
MIN_POSTS_A_SHARE = 40
INVERSE_PENALTIES = (3, 10, 30, 100)
SHARES = np.linspace(0.1, 0.9, 9)


class Candidate(NamedTuple):
    """A fitted regression, with its best share for each subset of validation, and the loss at those shares."""

    loss: float
    shares: list[float]
    weight: np.ndarray
    bias: float


def fit_wording(
    model: DetectorModel, train: list[Row], validation: list[Row], network_margins: np.ndarray
) -> Calibration:
    """Fit the model's wording weights, and return their shares. Validation chooses those and the penalty together.

    Where the model has weights for wording already, from `--init`, their margin is one more input to the regression.
    """
    wording = model.wording
    if not wording:
        return Calibration()
    rows = [row for row in train if row.label != UNLABELLED and row.post().text]
    if len({row.label for row in rows}) < len(LABELS):
        return Calibration()
    labels = np.array([row.label for row in rows])
    row_weights = even_weights(rows)
    counts = _log_counts(rows, model.config.longest_gram)
    validation_counts = _log_counts(validation, model.config.longest_gram)

    old_idf = wording.idf.cpu().numpy()
    old_weight = wording.weight.cpu().numpy()
    idf = _gram_scales(counts, labels, row_weights)
    idf = np.where(idf > 0, idf, old_idf)
    kept = np.flatnonzero(idf)
    if not len(kept):
        return Calibration()
    inherited_weight = (old_weight * old_idf)[kept] / idf[kept]

    values = _tf_idf(counts, idf, kept)
    inherited_margins = values @ inherited_weight
    inputs = hstack([values, inherited_margins[:, None]], format="csr")
    validation_values = _tf_idf(validation_counts, idf, kept)
    has_text = np.diff(validation_counts.indptr) > 0
    subsets = [(mask, Targets.of(pick(validation, mask))) for mask in _share_masks(model.config, validation)]

    candidates = []
    for inverse_penalty in INVERSE_PENALTIES:
        coefficients, bias = _fit_regression(inputs, labels, row_weights, inverse_penalty)
        weight = coefficients[:-1] + coefficients[-1] * inherited_weight
        margins = np.where(has_text, validation_values @ weight + bias, 0.0)
        loss, shares = _best_shares(network_margins, margins, subsets)
        candidates.append(Candidate(loss, shares, weight, bias))
    best = min(candidates, key=lambda candidate: candidate.loss)

    wording.idf.copy_(torch.from_numpy(idf))
    wording.weight[kept] = torch.from_numpy(best.weight).float().to(wording.weight)
    wording.bias.fill_(best.bias)
    share_with_picture = best.shares[1] if len(best.shares) > 1 else None
    return Calibration(wording_share=best.shares[0], wording_share_with_picture=share_with_picture)


def _tf_idf(counts: csr_array, idf: np.ndarray, kept: np.ndarray) -> csr_array:
    """Rows of unit length, over the `kept` buckets."""
    scaled = counts[:, kept] * idf[kept]
    return normalize(scaled.tocsr())


def _fit_regression(
    inputs: csr_array, labels: np.ndarray, row_weights: np.ndarray, inverse_penalty: float
) -> tuple[np.ndarray, float]:
    """The coefficients and the intercept."""
    regression = LogisticRegression(C=inverse_penalty, solver="liblinear", dual=True, tol=0.01, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Validation judges the result.
        regression.fit(inputs, labels, sample_weight=row_weights)
    return regression.coef_[0], regression.intercept_[0]


def _share_masks(config: DetectorConfig, rows: list[Row]) -> list[np.ndarray]:
    """Masks of the posts without a picture and with one, where there are enough of both; else one of them all."""
    has_picture = np.array([row.picture is not None for row in rows])
    distinct_pictures = {row.picture for row in rows} - {None}
    without_picture = int((~has_picture).sum())
    is_mixed = min(without_picture, len(distinct_pictures)) >= MIN_POSTS_A_SHARE
    if is_mixed and config.features_of("image"):
        return [~has_picture, has_picture]
    return [np.ones(len(rows), bool)]


def _best_shares(
    network: np.ndarray, wording: np.ndarray, subsets: list[tuple[np.ndarray, Targets]]
) -> tuple[float, list[float]]:
    """The lowest loss, summed over all the rows, and the wording's share in each subset that gives it."""
    total_loss = 0.0
    shares = []
    for mask, targets in subsets:
        mixtures = [(1 - share) * network[mask] + share * wording[mask] for share in SHARES]
        losses = [fit_temperature(margins, targets)[1] for margins in mixtures]
        total_loss += min(losses) * targets.weights.sum()
        best_share = float(SHARES[np.argmin(losses)])
        shares.append(round(best_share, 1))
    return total_loss, shares


def _log_counts(rows: list[Row], longest: int) -> csr_array:
    """(rows, BUCKETS): 1 + log of each hashed gram's count."""
    nothing = torch.zeros(0, 2, dtype=torch.long)
    texts = [row.post().text for row in rows]
    grams = [count_grams(text, longest) if text else nothing for text in texts]
    buckets, counts = torch.cat(grams).T.int().contiguous().numpy()
    starts = np.cumsum([0, *map(len, grams)], dtype=np.int32)
    return csr_array((1 + np.log(counts, dtype="f4"), buckets, starts), (len(rows), BUCKETS))


def _gram_scales(counts: csr_array, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """idf |r|^1/2, where r is the gram's naive Bayes log-ratio (Wang and Manning, 2012); 0 for a rare gram."""
    posts_with_gram = np.bincount(counts.indices, minlength=BUCKETS)
    is_kept = posts_with_gram >= MIN_POSTS_A_GRAM
    occurs_in = (counts > 0).T

    def log_frequencies(label: int) -> np.ndarray:
        weighted_posts = occurs_in @ np.where(labels == label, weights, 0.0)
        smoothed = 1 + weighted_posts[is_kept]
        return np.log(smoothed / smoothed.sum())

    log_ratio = log_frequencies(LABELS.index("fake")) - log_frequencies(LABELS.index("real"))
    idf = np.log((1 + len(labels)) / (1 + posts_with_gram[is_kept])) + 1
    scales = np.zeros(BUCKETS, "f4")
    scales[is_kept] = idf * np.abs(log_ratio) ** 0.5
    return scales
