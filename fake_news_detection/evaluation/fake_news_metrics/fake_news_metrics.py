"""Our metrics as a module of Hugging Face's `evaluate`. Its loader wants one import a line, and none relative."""

from typing import Any

import datasets
import evaluate
import numpy as np

from fake_news_detection.evaluation.metrics import compute_intervals, compute_metrics

INPUTS = """
Args:
    predictions: each post's probability of being fake.
    references: 0 real, 1 fake.
    unsure: optionally, for each post, whether it was left to a person.
    groups: optionally, for each post, what it shares with others, such as its picture, or None. The result then has
        95% `intervals`, from resampling whole groups.
"""


class FakeNewsMetrics(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        # References are floats too: as integers, a probability passed there by mistake would silently become 0.
        features = datasets.Features(predictions=datasets.Value("float64"), references=datasets.Value("float64"))
        description = "Accuracy, precision, recall, F1, AUC and calibration error of a fake-news detector."
        return evaluate.MetricInfo(description=description, citation="", inputs_description=INPUTS, features=features)

    def _compute(
        self,
        predictions: list[float],
        references: list[float],
        unsure: list[bool] | None = None,
        groups: list[Any] | None = None,
    ) -> dict[str, Any]:
        labels = np.array(references)
        probabilities = np.array(predictions, dtype=float)
        is_probability = (probabilities >= 0) & (probabilities <= 1)
        if not np.isin(labels, [0, 1]).all() or not is_probability.all():
            raise ValueError("references are 0 (real) or 1 (fake), and predictions are probabilities of fake")
        if any(given is not None and len(given) != len(labels) for given in (unsure, groups)):
            raise ValueError("unsure and groups need one item for each post")
        is_unsure = None if unsure is None else np.array(unsure, dtype=bool)
        metrics: dict[str, Any] = compute_metrics(labels, probabilities, is_unsure)
        if groups is not None:
            metrics["intervals"] = compute_intervals(labels, probabilities, is_unsure, groups)
        return metrics
