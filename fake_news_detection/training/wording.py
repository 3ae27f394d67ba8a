"""Fit the linear model on wording, and choose its share of the logits."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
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
from modeling_shared.detector.wording import Wording
from modeling_shared.encoders.feature_store import FeatureStore
from modeling_shared.posts.grams import BUCKETS, count_grams
from modeling_shared.posts.post import LABELS, UNLABELLED

from ..evaluation.predictions import network_margins
from ..trust.scaling import Targets, fit_temperature
from .rows.folds import Fold
from .rows.splits import even_weights, pick

MIN_POSTS_A_GRAM = 2
MIN_POSTS_A_SHARE = 40
MAX_POSTS = 100_000  # The regression holds some 26 kB for each.
INVERSE_PENALTIES = (3, 10, 30, 100)
SHARES = np.linspace(0.1, 0.9, 9)

GramCounter = Callable[[str], np.ndarray]


class Regression(NamedTuple):
    """The wording model at one penalty, and its margins for the rows that are held out of it."""

    idf: np.ndarray  # (BUCKETS,)
    weight: np.ndarray  # For each bucket whose idf is not zero.
    bias: float
    margins: np.ndarray

    def store_in(self, wording: Wording) -> None:
        wording.idf.copy_(torch.from_numpy(self.idf))
        wording.weight[np.flatnonzero(self.idf)] = torch.from_numpy(self.weight).float().to(wording.weight)
        wording.bias.fill_(self.bias)


def fit_wording(stores: Sequence[FeatureStore], folds: Sequence[Fold]) -> Calibration:
    """Fit each fold's wording weights, and return their shares. Validation chooses those and the penalty together."""
    config = stores[0].model.config
    if not config.use_wording:
        return Calibration()
    count = cache(partial(_compact_grams, longest=config.longest_gram))  # The folds share their texts.
    by_fold = [_fit_at_each_penalty(store.model, fold, count) for store, fold in zip(stores, folds, strict=True)]
    if not all(by_fold):
        return Calibration()

    validation = [row for fold in folds for row in fold.held_out]
    validated = [(store, fold.held_out) for store, fold in zip(stores, folds, strict=True) if fold.held_out]
    network = np.concatenate([network_margins(store, rows) for store, rows in validated])
    subsets = [(mask, Targets.of(pick(validation, mask))) for mask in _share_masks(config, validation)]
    candidates = []
    for regressions in zip(*by_fold, strict=True):
        margins = np.concatenate([regression.margins for regression in regressions])
        candidates.append((*_best_shares(network, margins, subsets), regressions))
    _, shares, best = min(candidates, key=lambda candidate: candidate[0])

    for store, regression in zip(stores, best, strict=True):
        regression.store_in(store.model.wording)
    share_with_picture = shares[1] if len(shares) > 1 else None
    return Calibration(wording_share=shares[0], wording_share_with_picture=share_with_picture)


def _fit_at_each_penalty(model: DetectorModel, fold: Fold, count: GramCounter) -> list[Regression]:
    """Nothing where the texts have one label, or share no gram.

    Where the model has weights for wording already, from `--init`, their margin is one more input to the regression.
    """
    rows = [row for row in fold.train if row.label != UNLABELLED and row.post().text]
    if len(rows) > MAX_POSTS:
        rows = pick(rows, np.random.default_rng(0).permutation(len(rows)) < MAX_POSTS)
    if not model.wording or len({row.label for row in rows}) < len(LABELS):
        return []
    labels = np.array([row.label for row in rows])
    row_weights = even_weights(rows)
    every_count = _log_counts(rows + fold.held_out, count)
    counts = every_count[: len(rows)]

    old_idf = model.wording.idf.cpu().numpy()
    old_weight = model.wording.weight.cpu().numpy()
    idf = _gram_scales(counts, labels, row_weights)
    idf = np.where(idf > 0, idf, old_idf)
    kept = np.flatnonzero(idf)
    if not len(kept):
        return []
    inherited_weight = (old_weight * old_idf)[kept] / idf[kept]

    every_value = _tf_idf(every_count, idf, kept)
    values = every_value[: len(rows)]
    held_out_values = every_value[len(rows) :]
    inherited_margins = values @ inherited_weight
    inputs = hstack([values, inherited_margins[:, None]], format="csr")
    has_text = np.diff(every_count.indptr)[len(rows) :] > 0

    regressions = []
    for inverse_penalty in INVERSE_PENALTIES:
        coefficients, bias = _fit_regression(inputs, labels, row_weights, inverse_penalty)
        weight = coefficients[:-1] + coefficients[-1] * inherited_weight
        margins = np.where(has_text, held_out_values @ weight + bias, 0.0)
        regressions.append(Regression(idf, weight, bias, margins))
    return regressions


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


def _compact_grams(text: str, longest: int) -> np.ndarray:
    return count_grams(text, longest).numpy().astype(np.int32)


def _log_counts(rows: list[Row], count: GramCounter) -> csr_array:
    """(rows, BUCKETS): 1 + log of each hashed gram's count."""
    nothing = np.zeros((0, 2), np.int32)
    texts = [row.post().text for row in rows]
    grams = [count(text) if text else nothing for text in texts]
    buckets, counts = np.concatenate(grams).T.copy()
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
