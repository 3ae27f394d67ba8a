"""An evaluation as one HTML file, with its figures and pictures inside it."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Template
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dataset_scripts.copies import copy_units
from modeling_shared.posts.post import LABELS
from modeling_shared.saving.atomic_files import write_text

from ..thumbnails import data_url, thumbnail_url
from .figures import FIGURES
from .predictions import Scored
from .summary import class_table, slice_table

WORST_ERRORS = 20
THUMBNAIL_SIDE = 160


def write_report(path: Path, title: str, scored: Scored, metrics: dict[str, Any]) -> None:
    template = Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"), autoescape=True)
    page = template.render(
        title=title,
        slices=slice_table(metrics),
        classes=class_table(metrics),
        figures={name: _draw(draw, scored) for name, draw in FIGURES.items()},
        errors=_worst_errors(scored),
    )
    write_text(path, page)


def is_report(path: Path) -> bool:
    """Whether a file is empty or an earlier report, which a new one may replace."""
    content = path.read_bytes()
    return not content or b"In brackets: 95% intervals." in content


def _worst_errors(scored: Scored) -> list[dict[str, Any]]:
    """The most confident mistakes, with one post for each picture or text, or a viral one would fill the list."""
    gaps = np.abs(scored.probabilities - scored.labels)
    units = copy_units(scored.rows)
    worst_first = np.argsort(-gaps, kind="stable")
    error_count = (gaps > 0.5).sum()
    worst_of_unit: dict[int, int] = {}
    for number in worst_first[:error_count]:
        worst_of_unit.setdefault(units[number], number)
    shown = list(worst_of_unit.values())[:WORST_ERRORS]
    return [
        {
            "row": scored.rows[number],
            "label": LABELS[scored.labels[number]],
            "probability": scored.probabilities[number],
            "unsure": scored.unsure[number],
            "picture": thumbnail_url(scored.rows[number].picture, THUMBNAIL_SIDE),
        }
        for number in shown
    ]


def _draw(draw: Callable[[Axes, Scored], None], scored: Scored) -> str:
    figure = Figure(figsize=(4, 3.6), dpi=150, layout="constrained")
    draw(figure.subplots(), scored)
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return data_url(file.getvalue(), "png")
