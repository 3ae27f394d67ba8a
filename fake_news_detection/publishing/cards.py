"""A checkpoint's README.md, from its config and its metrics."""

import hashlib
import re
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCardData
from jinja2 import Template

from dataset_scripts.audit.report import quoted
from modeling_shared.detector.configuration_detector import TASK, DetectorConfig
from modeling_shared.saving.checkpoint_files import GENERATED

from ..checkpoints import BUNDLED
from ..evaluation.metrics import SCORES, Metrics


def render_card(config: DetectorConfig, metrics: dict[str, Any], name: str) -> str:
    scored = _scored_splits(metrics)
    hub_encoders = {reference["repo"] for reference in config.encoders.values() if "/" in reference["repo"]}
    header = ModelCardData(
        model_name=name,
        library_name="transformers",
        tags=[TASK, config.model_type, "custom_code"],
        base_model=sorted(hub_encoders) or None,
        eval_results=_eval_results(scored) or None,
    )
    source = Path(__file__).with_name("card_template.md").read_text(encoding="utf-8")
    template = Template(source, trim_blocks=True, keep_trailing_newline=True)
    return template.render(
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


def _scored_splits(metrics: dict[str, Any]) -> list[tuple[str, str, Metrics]]:
    """The dataset, the split and the scores, for each held-out split that has posts. Test comes first."""
    by_dataset = metrics.get("datasets")
    if not by_dataset:
        trained_on = metrics.get("training", {}).get("datasets", {})
        only_name = next(iter(trained_on), "the training dataset")
        by_dataset = {only_name: metrics}
    scored = []
    for split in ("test", "validation"):
        for dataset, splits in by_dataset.items():
            if splits.get(split, {}).get("n"):
                scored.append((dataset, split, splits[split]))
    return scored


def _eval_results(scored: list[tuple[str, str, Metrics]]) -> list[EvalResult]:
    """The headline scores, for the card's `model-index`."""
    results = []
    for dataset, split, scores in scored:
        for score in SCORES:
            value = scores.get(score)
            if value is None:
                continue
            results.append(
                EvalResult(
                    task_type="text-classification",
                    dataset_type=_hub_id(dataset),
                    dataset_name=dataset,
                    metric_type=score,
                    metric_value=round(value, 4),
                    dataset_split=split,
                )
            )
    return results


def _hub_id(name: str) -> str:
    """The name in the form of a repo's id, which the Hub demands of a card. A digest keeps changed names apart."""
    allowed = re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip("-.")
    if allowed == name:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:6]
    return f"{allowed or 'dataset'}-{digest}"


def _cells(metrics: dict[str, Any]) -> str:
    scores = ["" if metrics.get(score) is None else f"{metrics[score]:.3f}" for score in SCORES]
    return " | ".join([f"{metrics['n']:,}", *scores])
