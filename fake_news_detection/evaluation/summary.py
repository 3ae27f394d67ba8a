"""An evaluation's metrics as a table of text, for the terminal and the report."""

from typing import Any

from .metrics import SCORES

Table = tuple[list[str], list[list[str]]]


def slice_table(metrics: dict[str, Any]) -> Table:
    """The headline scores, overall and for each slice. Only accuracy shows its interval, to fit a line."""
    rows = [_slice_row("all", metrics)]
    for attribute, slices in metrics["slices"].items():
        for value, slice_metrics in slices.items():
            rows.append(_slice_row(f"{attribute}: {value}", slice_metrics))
    return ["", "n", "independent", *SCORES.values()], rows


def class_table(metrics: dict[str, Any]) -> Table:
    """Precision, recall and F1, for each label and as macro averages."""
    scores = ("precision", "recall", "f1")
    rows = []
    for label in ("fake", "real"):
        rows.append([label, *(_cell(metrics, f"{score}_{label}") for score in scores)])
    rows.append(["macro", *(_cell(metrics, f"macro_{score}") for score in scores)])
    return ["", "precision", "recall", "F1"], rows


def _slice_row(name: str, metrics: dict[str, Any]) -> list[str]:
    cells = [_cell(metrics, score, with_interval=score == "accuracy") for score in SCORES]
    return [name, f"{metrics['n']:,}", f"{metrics['independent']:,}", *cells]


def _cell(metrics: dict[str, Any], score: str, with_interval: bool = True) -> str:
    if metrics[score] is None:
        return ""
    text = f"{metrics[score]:.3f}"
    if with_interval and metrics["intervals"][score]:
        low, high = metrics["intervals"][score]
        text += f" ({low:.2f}-{high:.2f})"
    return text
