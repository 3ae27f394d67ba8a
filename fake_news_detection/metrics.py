"""Scores for probabilities of "fake"."""

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

CALIBRATION_BINS = 10


def compute_metrics(
    labels: np.ndarray, probabilities: np.ndarray, unsure_below: float = 0.5
) -> dict[str, float | None]:
    """AUC is None where there is one class, and the error among decided posts where none is decided."""
    guesses = (probabilities > 0.5).astype(int)
    right = guesses == labels
    confidence = np.maximum(probabilities, 1 - probabilities)
    decided = confidence >= unsure_below
    return {
        "n": len(labels),
        "accuracy": float(right.mean()),
        "macro_f1": float(f1_score(labels, guesses, average="macro")),
        "auc": float(roc_auc_score(labels, probabilities)) if len(set(labels.tolist())) == 2 else None,
        "ece": calibration_error(confidence, right),
        "decided_share": float(decided.mean()),
        "decided_error": float(1 - right[decided].mean()) if decided.any() else None,
    }


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over bins of equal width."""
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))
