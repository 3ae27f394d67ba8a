"""One training run: datasets in, and a checkpoint with its metrics out."""

import logging
from collections import Counter
from pathlib import Path
from typing import Any

from httpx2 import TransportError
from huggingface_hub import whoami
from huggingface_hub.utils import validate_repo_id

from dataset_scripts.corpus import Corpus, Row
from dataset_scripts.schema import TEACHER_FEATURES

from ..checkpoints import read_metrics
from ..evaluation.metrics import Metrics, summarise
from ..evaluation.predictions import HeldOut, measure_together
from ..publishing.pushing import push
from ..publishing.saving import check_output_folder, save_checkpoint
from ..trust.seen_posts import sample_digests
from ..trust.statement import AGREES_WITH_TEACHER, SEEN_BEFORE, trust_statement
from ..trust.verdicts import teacher_of
from .fitting import TASKS, Fitted, fit_calibration, fit_detector, settings_of
from .hardware import make_accelerator
from .options import TrainingOptions
from .progress import PROGRESS_FILES, Progress
from .rows.sources import read_datasets
from .rows.splits import Splits, join_splits, usable_splits
from .starting import avoid_what_it_has_seen, choose_start, has_seen_validation

logger = logging.getLogger(__name__)

HELD_OUT = ("validation", "test")


def train(options: TrainingOptions) -> dict[str, Any]:
    """Leave a checkpoint and metrics.json in `options.output_dir`, and return the metrics."""
    output = Path(options.output_dir)
    check_output_folder(output, TASKS[options.model].model_type)
    repo_id = options.hub_model_id or output.resolve().name
    if options.push_to_hub:  # A bad name or no login shows now, not after the training.
        validate_repo_id(repo_id)
        whoami()
    accelerator = make_accelerator(options)
    is_main = accelerator.is_main_process
    logging.getLogger(__package__).setLevel(logging.NOTSET if is_main else logging.ERROR)

    corpora = read_datasets(options.dataset)
    splits = _splits_of(corpora, options)
    options = choose_start(options.following(corpora.values()), corpora.values(), splits["train"])
    options = avoid_what_it_has_seen(options, splits, corpora)
    is_flattered = has_seen_validation(options, splits)
    logger.info("Device: %s, mixed precision: %s", accelerator.device, accelerator.mixed_precision)
    settings = settings_of(options, accelerator)
    accelerator.init_trackers("fake-news-detection", {name: str(value) for name, value in settings.items()})

    fitted = fit_detector(splits, options, accelerator, output)
    fit_calibration(fitted, options, teacher_of(corpora.values()), can_be_sure=not is_flattered)
    _log_rows(fitted)
    metrics = _measure(fitted, list(corpora))
    metrics["training"] = _training_record(fitted, metrics["validation"], corpora, options) | {"settings": settings}
    if is_flattered:
        metrics["training"]["trust"] = SEEN_BEFORE
    if is_main:
        save_checkpoint(fitted.store.model, output, metrics, options.embed_encoders)
        for name in PROGRESS_FILES:
            (output / name).unlink(missing_ok=True)
    _log_result(metrics, fitted.stages, output)
    accelerator.end_training()
    if options.push_to_hub and is_main:
        _upload(output, repo_id, options.public)
    return metrics


def _splits_of(corpora: dict[str, Corpus], options: TrainingOptions) -> Splits:
    if options.use_verdicts and not any("pseudo_label" in row.columns for one in corpora.values() for row in one.rows):
        raise ValueError("--use_verdicts needs verdicts; add them with `fake-news annotate --task verdict`")
    parts = {}
    for name, corpus in corpora.items():
        others = [row for other in corpora.values() if other is not corpus for row in other.rows]
        uses_unlabelled = TASKS[options.model].uses_unlabelled
        parts[name] = usable_splits(corpus, uses_unlabelled, options.lets_teacher_stand_in(), others)
    return join_splits(parts)


def _log_rows(fitted: Fitted) -> None:
    taught = [f"{column}: {count:,}" for column, count in _teacher_rows(fitted.train).items() if count]
    logger.info("Learned from %s rows%s", f"{len(fitted.train):,}", f", with {', '.join(taught)}" if taught else "")


def _log_result(metrics: dict[str, Any], stages: list[Progress], output: Path) -> None:
    for name in HELD_OUT:
        logger.info("%s: %s", name, summarise(metrics[name]))
        if "with_verdicts" in metrics:
            logger.info("%s, with the teacher's verdicts: %s", name, summarise(metrics["with_verdicts"][name]))
    if len(stages) > 1 and stages[1].best_loss >= stages[0].best_loss:
        logger.warning("warning: validation was no better with the adapters; train without --lora_rank")
    logger.info("Saved the weights of epoch %d in %s", sum(stage.best_epoch for stage in stages), output)
    logger.info(metrics["training"]["trust"])


def _upload(output: Path, repo_id: str, public: bool) -> None:
    try:
        logger.info("Uploaded: %s", push(str(output), repo_id, public))
    except (OSError, ValueError, TransportError) as error:
        retry = f"fake-news push {output} {repo_id}"
        if public:
            retry += " --public"
        raise OSError(f"{error}\nThe checkpoint is saved; retry with `{retry}`") from error


def _measure(fitted: Fitted, datasets: list[str]) -> dict[str, Any]:
    """The scores of the held-out splits: overall, transductive for a graph, and for each of several datasets."""
    splits = {"validation": fitted.validation, "test": [HeldOut(fitted.store, fitted.test)]}
    metrics: dict[str, Any] = _score(splits)
    if fitted.store.model.has_graph:
        metrics["transductive"] = _score(splits, transductive=True)
    if fitted.store.model.config.verdicts:
        metrics["with_verdicts"] = _score(splits, use_verdicts=True)
    if len(datasets) > 1:
        metrics["datasets"] = {
            dataset: _score({name: _of_dataset(parts, dataset) for name, parts in splits.items()})
            for dataset in datasets
        }
    return metrics


def _of_dataset(parts: list[HeldOut], dataset: str) -> list[HeldOut]:
    return [HeldOut(store, [row for row in rows if row.dataset == dataset]) for store, rows in parts]


def _training_record(
    fitted: Fitted, validation: Metrics, corpora: dict[str, Corpus], options: TrainingOptions
) -> dict[str, Any]:
    """The "training" entry of metrics.json."""
    rows = fitted.train
    hold_out = fitted.plan.hold_out
    trust = trust_statement(validation, hold_out, fitted.store.model.config.calibrated_share)
    if any(row.is_guess for part in fitted.validation for row in part.rows):
        trust = AGREES_WITH_TEACHER
    record = {
        "n": len(rows),
        "hold_out": hold_out,
        "folds": len(fitted.validation),
        "labelled_by_teacher": sum(row.is_guess for row in rows),
        "trust": trust,
        "sample": sample_digests(rows),
        "datasets": {name: _describe(corpus) for name, corpus in corpora.items()},
        "inherited": _inherited(options.init or options.feature_model),
        "teacher_rows": _teacher_rows(rows),
        "best_epoch": fitted.stages[0].best_epoch,
        "history": fitted.stages[0].history,
    }
    if len(fitted.stages) > 1:
        record["lora_history"] = fitted.stages[1].history
    return record


def _score(splits: dict[str, list[HeldOut]], **options: bool) -> dict[str, Metrics]:
    return {name: measure_together(parts, **options) for name, parts in splits.items()}


def _describe(corpus: Corpus) -> dict[str, Any]:
    teachers = {
        column: [entry.get("model") or "an unnamed model" for entry in entries]
        for column, entries in corpus.about.get("teacher", {}).items()
        if column != "embeddings"
    }
    return {"credit": corpus.about.get("credit"), "teachers": teachers}


def _inherited(checkpoint: str | None) -> list[dict[str, Any]]:
    """The data that a checkpoint was trained on, whose terms go with its weights."""
    training = read_metrics(checkpoint).get("training", {}) if checkpoint else {}
    datasets = [{"name": name, "credit": about["credit"]} for name, about in training.get("datasets", {}).items()]
    return training.get("inherited", []) + datasets


def _teacher_rows(rows: list[Row]) -> dict[str, int]:
    taught = Counter(name for row in rows for name in row.columns)
    return {name: taught[name] for name in TEACHER_FEATURES if not name.endswith("embedding")}
