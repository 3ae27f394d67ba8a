"""The report's figures, each drawn on the axes that it is given."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from sklearn.manifold import TSNE
from sklearn.metrics import ConfusionMatrixDisplay, RocCurveDisplay

from modeling_shared.posts.post import LABELS

from .metrics import CALIBRATION_BINS
from .predictions import Scored

COLOURS = ("#0072b2", "#d55e00")
MAX_POINTS = 1500
PERPLEXITY = 30


def confusion(axes: Axes, scored: Scored) -> None:
    guesses = (scored.probabilities > 0.5).astype(int)
    ConfusionMatrixDisplay.from_predictions(
        scored.labels, guesses, labels=[0, 1], display_labels=LABELS, cmap="Blues", colorbar=False, ax=axes
    )


def roc(axes: Axes, scored: Scored) -> None:
    if len(set(scored.labels)) < len(LABELS):
        return _say(axes, "The posts have one label")
    RocCurveDisplay.from_predictions(scored.labels, scored.probabilities, name="model", plot_chance_level=True, ax=axes)
    axes.set(xlabel="real posts called fake", ylabel="fakes caught")


def reliability(axes: Axes, scored: Scored) -> None:
    bins = np.minimum(scored.probabilities * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    is_filled = np.bincount(bins) > 0
    counts = np.bincount(bins)[is_filled]
    mean_probability = np.bincount(bins, scored.probabilities)[is_filled] / counts
    fake_share = np.bincount(bins, scored.labels)[is_filled] / counts
    areas = 10 + 600 * counts / counts.sum()
    axes.plot([0, 1], [0, 1], "k--", linewidth=1)
    axes.scatter(mean_probability, fake_share, areas, COLOURS[0])
    axes.set(xlabel="probability of fake (area: posts)", ylabel="share that is fake")


def risk_against_coverage(axes: Axes, scored: Scored) -> None:
    wrong = (scored.probabilities > 0.5) != scored.labels
    taken = np.arange(1, len(wrong) + 1)
    surest_first = np.argsort(-np.abs(scored.probabilities - 0.5))
    risk = wrong[surest_first].cumsum() / taken
    axes.plot(taken / len(wrong), risk, color=COLOURS[0], label="surest posts first")
    if not scored.unsure.all():
        decided = ~scored.unsure
        axes.plot(decided.mean(), wrong[decided].mean(), "o", color=COLOURS[1], label="posts not marked unsure")
    axes.set(xlabel="share decided", ylabel="share of those that is wrong", xlim=(0, 1.02), ylim=(0, None))
    axes.legend()


def t_sne(axes: Axes, scored: Scored) -> None:
    chosen = np.random.default_rng(0).permutation(len(scored.labels))[:MAX_POINTS]
    if len(np.unique(scored.embeddings[chosen], axis=0)) < 4:
        return _say(axes, "Too few distinct posts")
    layout = TSNE(perplexity=min(PERPLEXITY, len(chosen) / 3), max_iter=500, random_state=0)
    points = layout.fit_transform(scored.embeddings[chosen])
    for number, name in enumerate(LABELS):
        x, y = points[scored.labels[chosen] == number].T
        axes.scatter(x, y, 8, COLOURS[number], label=name, alpha=0.6)
    axes.set(xticks=[], yticks=[])
    axes.legend()


def _say(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, ha="center")
    axes.set_axis_off()


FIGURES: dict[str, Callable[[Axes, Scored], None]] = {
    "Confusion": confusion,
    "ROC": roc,
    "Reliability": reliability,
    "Risk against coverage": risk_against_coverage,
    "t-SNE of the model's features": t_sne,
}
