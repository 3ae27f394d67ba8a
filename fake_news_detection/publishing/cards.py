"""A checkpoint's README.md, from its config and its metrics."""

import hashlib
import re
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCardData
from jinja2 import Template

from dataset_scripts.audit.report import quoted
from modeling_shared.detector.configuration_detector import TASK
from modeling_shared.saving.checkpoint_files import GENERATED

from ..checkpoints import BUNDLED
from ..evaluation.metrics import SCORES


def render_card(config: Any, metrics: dict[str, Any], name: str) -> str:
    data = metrics.get("training", {}).get("datasets", {})
    by_dataset = metrics.get("datasets") or {next(iter(data), "the training dataset"): metrics}
    scored = [
        (dataset, split, splits[split])
        for dataset, splits in by_dataset.items()
        for split in ("validation", "test")
        if splits.get(split, {}).get("n")
    ]
    results = [
        EvalResult("text-classification", _hub_id(dataset), dataset, score, round(one[score], 4), dataset_split=split)
        for dataset, split, one in scored
        for score in SCORES
        if one.get(score) is not None
    ]
    header = ModelCardData(
        model_name=name,
        library_name="transformers",
        tags=[TASK, config.model_type, "custom_code"],
        base_model=sorted({one["repo"] for one in config.encoders.values() if "/" in one["repo"]}) or None,
        eval_results=results or None,
    )
    source = Path(__file__).with_name("card_template.md").read_text(encoding="utf-8")
    return Template(source, trim_blocks=True, keep_trailing_newline=True).render(
        header=header.to_yaml(),
        generated=GENERATED,
        name=name,
        is_bundled=name == BUNDLED,
        config=config,
        metrics=metrics,
        scored=scored,
        columns=SCORES,
        cells=_cells,
        quoted=quoted,
    )


def _hub_id(name: str) -> str:
    """The Hub refuses a card whose dataset's type is not like a repo's id. A digest keeps changed names apart."""
    allowed = re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip("-.")
    if allowed == name:
        return name
    return f"{allowed or 'dataset'}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _cells(metrics: dict[str, Any]) -> str:
    scores = ["" if metrics.get(score) is None else f"{metrics[score]:.3f}" for score in SCORES]
    return " | ".join([f"{metrics['n']:,}", *scores])
