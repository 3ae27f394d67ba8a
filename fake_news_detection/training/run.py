"""One training run: dataset, cached features, fit, calibration, metrics, checkpoint."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from accelerate import Accelerator
from accelerate.utils import set_seed
from scipy.special import expit

from dataset_scripts.copies import Copies
from dataset_scripts.corpus import SPLITS, Corpus, Row
from dataset_scripts.schema import TEACHER_FEATURES
from dataset_scripts.splits import VALIDATION_SIZE, draw_groups
from dataset_scripts.storage import read_dataset
from modeling_shared.atomic_files import atomic_file
from modeling_shared.post_error import PostError
from modeling_shared.posts import LABELS, UNLABELLED

from ..feature_cache import CachedFeatureStore, FeatureCache
from ..metrics import compute_metrics
from .calibration import calibrate
from .graph_task import GraphTask
from .hardware import make_accelerator
from .loop import fit
from .options import TrainingOptions
from .progress import PROGRESS_FILE
from .student import StudentTask
from .task import Task
from .wording import fit_wording

logger = logging.getLogger(__name__)

# These say where things go, or when to stop. Changing them does not make a different run.
_NOT_THE_RUN = {
    "dataset",
    "output_dir",
    "embed_encoders",
    "epochs",
    "patience",
    "report_to",
    "cache_dir",
    "cache_max_gb",
}

TASKS: dict[str, type[Task]] = {"llm-mrd": StudentTask, "glpn": GraphTask}

Splits = dict[str, list[Row]]


def train(options: TrainingOptions) -> dict[str, Any]:
    """Leave a checkpoint and metrics.json in `options.output_dir`, and return the metrics."""
    output = Path(options.output_dir)
    _check_output(output)
    accelerator = make_accelerator(options)
    logger.disabled = not accelerator.is_main_process
    corpus = read_dataset(options.dataset)
    task_class = TASKS[options.model]
    splits = usable_splits(corpus, task_class.uses_unlabelled)

    set_seed(options.seed)
    model = task_class.build_model(splits["train"], options).to(accelerator.device)
    store = CachedFeatureStore(model, FeatureCache(options.cache_dir, options.cache_max_gb))
    splits = {name: _readable(rows, name, store) for name, rows in splits.items()}
    _check_splits(splits)
    taught = Counter(name for row in splits["train"] for name in row.columns if name in TEACHER_FEATURES)
    teacher_rows = {name: taught[name] for name in TEACHER_FEATURES if not name.endswith("embedding")}
    logger.info("Rows: %s", ", ".join(f"{len(rows):,} {name}" for name, rows in splits.items()))
    logger.info("Training rows with %s", ", ".join(f"{name}: {count:,}" for name, count in teacher_rows.items()))
    logger.info("Device: %s, mixed precision: %s", accelerator.device, accelerator.mixed_precision)
    _load_features(store, [row for rows in splits.values() for row in rows], accelerator)

    task = task_class(model, splits["train"], store, options)
    settings = _settings(options, accelerator)
    accelerator.init_trackers("fake-news-detection", {name: str(value) for name, value in settings.items()})
    fingerprint = _fingerprint(splits, settings, model)
    progress = fit(task, splits["validation"], options, accelerator, output / PROGRESS_FILE, fingerprint)
    fit_wording(task, splits["train"], splits["validation"])
    calibrate(task, splits["validation"])

    metrics: dict[str, Any] = {name: _score(model, task.margins, splits[name]) for name in ("validation", "test")}
    if isinstance(task, GraphTask):
        together = partial(task.margins, transductive=True)
        metrics["transductive"] = {name: _score(model, together, splits[name]) for name in ("validation", "test")}
    metrics["training"] = {
        "n": len(splits["train"]),
        "teacher_rows": teacher_rows,
        "best_epoch": progress.best_epoch,
        "history": progress.history,
        "settings": settings,
    }
    if accelerator.is_main_process:
        (output / "metrics.json").unlink(missing_ok=True)
        model.save_pretrained(output, embed_encoders=options.embed_encoders)
        with atomic_file(output / "metrics.json") as staged:
            staged.write_text(json.dumps(metrics, indent=2) + "\n", encoding="utf-8")
        (output / PROGRESS_FILE).unlink(missing_ok=True)
    for name in ("validation", "test"):
        logger.info("%s: %s", name, ", ".join(f"{k} {round(v, 3)}" for k, v in metrics[name].items() if v is not None))
    logger.info("Saved the weights of epoch %d in %s", progress.best_epoch, output)
    accelerator.end_training()
    return metrics


def usable_splits(corpus: Corpus, train_on_unlabelled: bool = False) -> Splits:
    """The labelled rows of each split. A dataset with no validation split gets one, drawn by group from train."""
    splits = {name: [row for row in corpus.split(name) if row.label != UNLABELLED] for name in SPLITS}
    if train_on_unlabelled:
        splits["train"] = corpus.split("train")
    if unlabelled := len(corpus.rows) - sum(map(len, splits.values())):
        logger.info("%d unlabelled rows are not used", unlabelled)
    if splits["train"] and not splits["validation"]:
        rows = splits["train"]
        held = draw_groups(rows, Copies(rows).groups, VALIDATION_SIZE, np.random.default_rng(0))
        splits["validation"] = [
            row for row, is_held in zip(rows, held, strict=True) if is_held and row.label != UNLABELLED
        ]
        splits["train"] = [row for row, is_held in zip(rows, held, strict=True) if not is_held]
    _check_splits(splits)
    return splits


def _check_output(output: Path) -> None:
    config = output / "config.json"
    if output.is_file() or (config.exists() and b"pipeline_detector" not in config.read_bytes()):
        raise ValueError(f"{output} holds something other than one of our checkpoints; choose another --output_dir")


def _check_splits(splits: Splits) -> None:
    for number, name in enumerate(LABELS):
        if not any(row.label == number for row in splits["train"]):
            raise ValueError(f"the training split has no post labelled {name}")
    if not splits["validation"]:
        raise ValueError("there are too few distinct posts to hold some out for validation")


def _readable(rows: list[Row], split: str, store: CachedFeatureStore) -> list[Row]:
    kept = [row for row in rows if store.keys(row.post())]
    if len(kept) < len(rows):
        logger.warning("%d %s rows are not used: they lack what this model reads", len(rows) - len(kept), split)
    return kept


def _load_features(store: CachedFeatureStore, rows: list[Row], accelerator: Accelerator) -> None:
    posts = [row.post() for row in rows]
    if accelerator.num_processes > 1:
        store.load(posts, accelerator.process_index, accelerator.num_processes)
        accelerator.wait_for_everyone()
    with accelerator.local_main_process_first():  # Where machines do not share the cache, each encodes the rest.
        store.load(posts)
    for row in rows:
        if row.picture and row.picture.digest in store.unreadable:
            raise PostError(f"row {row.id}: {store.unreadable[row.picture.digest]}")
    store.model.encoders.clear()  # Their memory is better spent on the features.


def _score(model: Any, margins: Callable[[list[Row]], np.ndarray], rows: list[Row]) -> dict[str, Any]:
    if not rows:
        return {"n": 0}
    labels = np.array([row.label for row in rows])
    return compute_metrics(labels, expit(margins(rows)), model.config.unsure_below)


def _settings(options: TrainingOptions, accelerator: Accelerator) -> dict[str, Any]:
    """What decides the result, less the models named, which may be local paths."""
    settings = {name: value for name, value in vars(options).items() if value is not None and name not in _NOT_THE_RUN}
    settings = {name: value for name, value in settings.items() if not name.endswith(("_encoder", "_model"))}
    return {**settings, "mixed_precision": accelerator.mixed_precision, "processes": accelerator.num_processes}


def _fingerprint(splits: Splits, settings: dict[str, Any], model: Any) -> str:
    digest = hashlib.sha256(
        json.dumps([settings, [one["revision"] for one in model.config.encoders.values()]]).encode()
    )
    for parameter in model.parameters():
        digest.update(parameter.detach().cpu().numpy().tobytes())
    for row in splits["train"] + splits["validation"]:
        digest.update(repr((row.text, row.picture, row.label, row.split)).encode())
        for name, value in sorted(row.columns.items()):
            digest.update(name.encode() + (value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode()))
    return digest.hexdigest()
