"""From rows to a trained model, with nothing written but the progress."""

import hashlib
import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from accelerate import Accelerator
from accelerate.utils import set_seed

from dataset_scripts.corpus import Row
from modeling_shared.detector.margins import Calibration
from modeling_shared.detector.modeling_detector import DetectorModel

from ..evaluation.predictions import network_margins
from ..feature_cache import CachedFeatureStore, FeatureCache
from ..stored_features import load_features, readable
from .calibration import calibrate
from .data import Splits, check_splits
from .familiarity import fit_familiarity
from .graph_task import GraphTask
from .loop import fit
from .lora import check_lora, fit_lora
from .options import TrainingOptions
from .progress import PROGRESS_FILES, Progress
from .student import StudentTask
from .task import Task
from .wording import fit_wording

logger = logging.getLogger(__name__)

TASKS: dict[str, type[Task]] = {"llm-mrd": StudentTask, "glpn": GraphTask}


class Fitted(NamedTuple):
    store: CachedFeatureStore  # With the model, and the features of every split.
    splits: Splits  # Less the rows that the model cannot read.
    stages: list[Progress]
    mixture: Calibration  # The wording's shares, with no temperature or threshold yet.


def fit_detector(
    splits: Splits, options: TrainingOptions, accelerator: Accelerator, progress_folder: Path | None = None
) -> Fitted:
    """Train the network, then any LoRA adapters, then the wording model. With `progress_folder`, it can resume."""
    set_seed(options.seed)
    model = TASKS[options.model].build_model(splits["train"], options).to(accelerator.device)
    if options.lora_rank:
        check_lora(model)
    cache = FeatureCache(options.cache_dir, options.cache_max_gb)
    store = CachedFeatureStore(model, cache)
    splits = {name: readable(rows, name, store) for name, rows in splits.items()}
    check_splits(splits)
    train = splits["train"]
    validation = splits["validation"]
    every_row = [row for rows in splits.values() for row in rows]
    load_features(store, every_row, accelerator)

    task = TASKS[options.model](model, train, store, options)
    progress_file = lora_progress_file = None
    fingerprint = ""
    if progress_folder:
        progress_file, lora_progress_file = [progress_folder / name for name in PROGRESS_FILES]
        fingerprint = _fingerprint(train + validation, settings_of(options, accelerator), model)
    stages = [fit(task, validation, options, accelerator, progress_file, fingerprint)]
    if options.lora_rank:
        assert isinstance(task, StudentTask)  # The options allow LoRA for no other model.
        stages.append(fit_lora(task, train, validation, options, accelerator, lora_progress_file, fingerprint))
        store = CachedFeatureStore(model, cache)
        load_features(store, every_row, accelerator)
    mixture = fit_wording(model, train, validation, network_margins(store, validation))
    return Fitted(store, splits, stages, mixture)


def fit_calibration(fitted: Fitted, options: TrainingOptions) -> None:
    """Give the model its summary of the training posts, and its calibration on validation."""
    model = fitted.store.model
    fit_familiarity(fitted.store, fitted.splits["train"])
    # With --init, the earlier limits stay for what these posts lack, such as pictures.
    start = replace(fitted.mixture, target_error=options.target_error, unfamiliar_above=model.config.unfamiliar_above)
    calibrated = calibrate(fitted.store, fitted.splits["validation"], start, options.familiar_share)
    calibrated.store_in(model)


def settings_of(options: TrainingOptions, accelerator: Accelerator) -> dict[str, Any]:
    return options.settings() | {"mixed_precision": accelerator.mixed_precision, "processes": accelerator.num_processes}


def digest_rows(rows: list[Row]) -> str:
    digest = hashlib.sha256()
    for row in rows:
        digest.update(repr((row.text, row.picture, row.label, row.split)).encode())
        for name, value in sorted(row.columns.items()):
            content = value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode()
            digest.update(name.encode() + content)
    return digest.hexdigest()


def _fingerprint(rows: list[Row], settings: dict[str, Any], model: DetectorModel) -> str:
    """A digest of the data, settings, encoders and initial weights, which must be the same for a run to resume."""
    # A run may be told to stop later than it first was.
    settings = {name: value for name, value in settings.items() if not name.endswith(("epochs", "patience"))}
    revisions = [reference["revision"] for reference in model.config.encoders.values()]
    weights = [float(row.weight) for row in rows]
    digest = hashlib.sha256(json.dumps([settings, revisions, digest_rows(rows), weights]).encode())
    for parameter in model.parameters():
        digest.update(parameter.detach().cpu().numpy().tobytes())
    return digest.hexdigest()
