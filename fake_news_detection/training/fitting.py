"""From rows to a trained model, with nothing written but the progress."""

import copy
import hashlib
import json
import logging
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from accelerate import Accelerator
from accelerate.utils import set_seed

from dataset_scripts.corpus import Row
from modeling_shared.detector.margins import Calibration
from modeling_shared.detector.modeling_detector import DetectorModel

from ..evaluation.predictions import HeldOut
from ..feature_cache import CachedFeatureStore, FeatureCache
from ..stored_features import load_features, readable
from ..trust.calibration import calibrate
from ..trust.familiarity import fit_familiarity
from ..trust.verdicts import learn_verdicts
from .graph_task import GraphTask, choose_pseudo_label_share
from .hmcan_task import HMCANTask
from .loop import Trainee, fit
from .lora import check_lora, fit_lora
from .options import TrainingOptions
from .progress import PROGRESS_FILES, Progress
from .rows.folds import Plan, plan_folds
from .rows.splits import Splits, check_splits
from .student import StudentTask
from .task import Task
from .wording import fit_wording

logger = logging.getLogger(__name__)

NOTHING_IS_FAMILIAR = [-1.0, -1.0]
TASKS: dict[str, type[Task]] = {"llm-mrd": StudentTask, "glpn": GraphTask, "hmcan": HMCANTask}


class Fitted(NamedTuple):
    plan: Plan
    stores: list[CachedFeatureStore]  # For each fold, its model with the features of every split.
    test: list[Row]  # Less the rows that the model cannot read.
    stages: list[Progress]
    mixture: Calibration  # The wording's shares, with no temperature or threshold yet.

    @property
    def store(self) -> CachedFeatureStore:
        """With the model that is kept."""
        return self.stores[-1]

    @property
    def train(self) -> list[Row]:
        return self.plan.folds[-1].train

    @property
    def validation(self) -> list[HeldOut]:
        folds = zip(self.stores, self.plan.folds, strict=True)
        return [HeldOut(store, fold.held_out) for store, fold in folds if fold.held_out]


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
    every_row = [row for rows in splits.values() for row in rows]
    load_features(store, every_row, accelerator)

    # With adapters every step runs the encoders, which is too slow to do for several models.
    plan = plan_folds(splits, options.hold_out, store, options.seed, only_one=bool(options.lora_rank))
    _log_plan(plan)
    stores = [*(_with_own_model(store) for _ in plan.folds[1:]), store]
    trainees = [
        Trainee(TASKS[options.model](own.model, fold.train, own, options), fold.held_out)
        for own, fold in zip(stores, plan.folds, strict=True)
    ]
    progress_file = lora_progress_file = None
    fingerprint = ""
    if progress_folder:
        progress_file, lora_progress_file = [progress_folder / name for name in PROGRESS_FILES]
        fingerprint = _fingerprint(splits["train"] + splits["validation"], settings_of(options, accelerator), model)
    stages = [fit(trainees, options, accelerator, progress_file, fingerprint)]
    if options.lora_rank:
        task = trainees[0].task
        assert isinstance(task, StudentTask)  # The options allow LoRA for no other model.
        stages.append(fit_lora(task, plan.folds[0], options, accelerator, lora_progress_file, fingerprint))
        stores = [CachedFeatureStore(model, cache)]
        load_features(stores[0], every_row, accelerator)
    mixture = fit_wording(stores, plan.folds)
    return Fitted(plan, stores, splits["test"], stages, mixture)


def fit_calibration(
    fitted: Fitted, options: TrainingOptions, teacher: Mapping[str, Any] | None = None, can_be_sure: bool = True
) -> None:
    """Give each model its summary of its training posts, and all of them the calibration on validation.

    `teacher` is what `teacher_of` says of the datasets' verdicts.
    """
    for store, fold in zip(fitted.stores, fitted.plan.folds, strict=True):
        fit_familiarity(store, fold.train)
    # These hold for what validation lacks: --init's limit on pictures, or else one that no picture meets.
    config = fitted.store.model.config
    limits = {}
    if any(f"{name}_centres" in config.trust_shapes for name in config.features_of("image")):
        limits["picture"] = config.unfamiliar_above.get("picture", NOTHING_IS_FAMILIAR)
    start = replace(fitted.mixture, target_error=options.target_error, unfamiliar_above=limits)
    if options.use_verdicts is not False and (weights := learn_verdicts(fitted.train)):
        start = replace(start, verdicts=asdict(replace(weights, **teacher or {})))
    # Agreeing with a teacher is no reason to be sure.
    can_be_sure = can_be_sure and not any(row.is_guess for part in fitted.validation for row in part.rows)
    events = fitted.plan.count_events()
    calibrated = calibrate(fitted.validation, start, options.familiar_share, events=events, can_be_sure=can_be_sure)
    for store in fitted.stores:
        calibrated.store_in(store.model)
    if options.model == "glpn" and options.pseudo_label_share is None and start.verdicts:
        choose_pseudo_label_share(fitted.validation, fitted.stores)


def settings_of(options: TrainingOptions, accelerator: Accelerator) -> dict[str, Any]:
    return options.settings() | {"mixed_precision": accelerator.mixed_precision, "processes": accelerator.num_processes}


def digest_rows(rows: list[Row]) -> str:
    digest = hashlib.sha256()
    for row in rows:
        digest.update(repr((row.text, row.picture, row.label, row.split, row.event)).encode())
        for name, value in sorted(row.columns.items()):
            content = value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode()
            digest.update(name.encode() + content)
    return digest.hexdigest()


def _with_own_model(store: CachedFeatureStore) -> CachedFeatureStore:
    """The same features, for a copy of the model. The processor is shared, since its tokenizer is large."""
    twin = copy.copy(store)
    twin.model = copy.deepcopy(store.model, {id(store.processor): store.processor})
    return twin


def _log_plan(plan: Plan) -> None:
    sizes = [len(fold.held_out) for fold in plan.folds if fold.held_out]
    if plan.hold_out != "split":
        logger.info("Validating on %s posts of held-out %s, in %d folds", f"{sum(sizes):,}", plan.hold_out, len(sizes))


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
