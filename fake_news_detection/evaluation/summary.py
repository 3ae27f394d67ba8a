"""An evaluation's metrics as a table of text, for the terminal and the report."""

from typing import Any

from .metrics import SCORES

Table = tuple[list[str], list[list[str]]]


def slice_table(metrics: dict[str, Any]) -> Table:
    """Only accuracy shows its interval, to fit a line."""
    slices = {f"{by}: {value}": one for by, some in metrics["slices"].items() for value, one in some.items()}
    rows = [
        [name, f"{one['n']:,}", f"{one['independent']:,}", *(_cell(one, s, s == "accuracy") for s in SCORES)]
        for name, one in ({"all": metrics} | slices).items()
    ]
    return ["", "n", "independent", *SCORES.values()], rows


def class_table(metrics: dict[str, Any]) -> Table:
    scores = ("precision", "recall", "f1")
    rows = [[label, *(_cell(metrics, f"{score}_{label}") for score in scores)] for label in ("fake", "real")]
    return ["", "precision", "recall", "F1"], [*rows, ["macro", *(_cell(metrics, f"macro_{s}") for s in scores)]]


def _cell(metrics: dict[str, Any], score: str, with_interval: bool = True) -> str:
    if metrics[score] is None:
        return ""
    interval = metrics["intervals"][score] if with_interval else None
    return f"{metrics[score]:.3f}" + (f" ({interval[0]:.2f}-{interval[1]:.2f})" if interval else "")
