"""Training runs on one dataset, each done once: their margins are kept in a folder, under a digest of their inputs."""

import hashlib
import json
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from dataset_scripts.copies import Copies
from dataset_scripts.corpus import Corpus, Row
from dataset_scripts.pinning import pin_model
from dataset_scripts.splits import grouped_folds
from modeling_shared.posts.post import UNLABELLED
from modeling_shared.saving.atomic_files import atomic_file
from modeling_shared.saving.checkpoint_files import CONFIG_FILE

from ..checkpoints import load_model
from ..evaluation.predictions import measure_rows, measure_together, network_margins, raw_margins
from ..feature_cache import CachedFeatureStore, FeatureCache
from ..stored_features import load_features, readable, stored_features
from ..training.fitting import TASKS, Fitted, digest_rows, fit_calibration, fit_detector
from ..training.hardware import make_accelerator
from ..training.options import TrainingOptions
from ..training.rows.splits import Splits, hold_out, pick, usable_splits
from ..trust.verdicts import verdicts_of
from .baselines import FOLDS, PROBE_STRENGTHS, TF_IDF_STRENGTH, out_of_fold, probe_inputs, probe_margins

logger = logging.getLogger(__name__)

PSEUDO_LABEL_SHARES = (0.0, 0.01, 0.05, 0.1, 0.3, 0.5, 0.9)
TRUST_SCORES = [
    (split, score)
    for split in ("validation", "test")
    for score in ("accuracy", "auc", "ece", "decided_share", "decided_error")
]

# By the way of scoring, a number for each row: the fake logit less the real one.
Margins = dict[str, np.ndarray]


class Runs:
    def __init__(self, corpus: Corpus, given: dict[str, Any], folder: Path) -> None:
        """`given` are the training options that the user set."""
        self.corpus = corpus
        self.given = given
        self.folder = folder
        self.splits = usable_splits(corpus)
        self.held_out = self.splits["validation"] + self.splits["test"]
        self.development = self.splits["train"] + self.splits["validation"]
        self.unlabelled = [row for row in corpus.split("train") if row.label == UNLABELLED]
        self.digest = digest_rows(self.splits["train"] + self.held_out + self.unlabelled)

    def options(self, **changes: Any) -> TrainingOptions:
        return TrainingOptions.for_model(**self.given | changes)

    def has(self, column: str) -> bool:
        return any(column in row.columns for row in self.corpus.rows)

    def model(self, seed: int, without_chains: bool = False, **changes: Any) -> Margins:
        """Train a model on the training split alone, as the papers do. Return its margins for `held_out`, by key:

        "default": the checkpoint's log-odds.
        "network": the paper's model alone, before the wording and calibration.
        "transductive S": the same, transductive, with a share S of the pseudo labels.
        """
        options = self.options(seed=seed, hold_out="split", use_verdicts=False, **changes)

        def run() -> Margins:
            train = self.splits["train"]
            if TASKS[options.model].uses_unlabelled:
                train = train + self.unlabelled
            if without_chains:
                train = [replace(row, columns={}) for row in train]
            fitted = fit_detector(self.splits | {"train": train}, options, make_accelerator(options))
            fit_calibration(fitted, options)
            return self._held_out_margins(fitted, options)

        return self._once(["model", without_chains, _identity(options)], run)

    def as_trained(self, seed: int, model: str, labels: int | None = None, with_teacher: bool = True) -> Margins:
        """The checkpoint that `fake-news train` makes; with `labels`, from only that many of the people's labels.

        "scores": its TRUST_SCORES, with NaN for one that has no meaning.
        "default", "with verdicts": its log-odds for the test posts.
        """
        changes = {} if with_teacher else {"use_verdicts": False}
        options = self.options(seed=seed, model=model, **changes).following([self.corpus])

        def run() -> Margins:
            corpus = self.corpus if labels is None else _with_few_labels(self.corpus, labels, seed)
            splits = usable_splits(corpus, TASKS[model].uses_unlabelled, options.lets_teacher_stand_in())
            fitted = fit_detector(splits, options, make_accelerator(options))
            fit_calibration(fitted, options)
            validation = measure_together(fitted.validation)
            metrics = {"validation": validation, "test": measure_rows(fitted.store, fitted.test)}
            results = {"scores": np.array([metrics[split].get(score) for split, score in TRUST_SCORES], dtype=float)}
            if not fitted.test:
                return results
            config = fitted.store.model.config
            log_odds = config.calibration.log_odds(raw_margins(fitted.store, fitted.test)).numpy()
            weighed = (
                config.verdict_weights().weigh(log_odds, verdicts_of(fitted.test)) if config.verdicts else log_odds
            )
            for name, values in {"default": log_odds, "with verdicts": weighed}.items():
                results[name] = _align(values, fitted.test, self.splits["test"])
            return results

        return self._once(["as trained", labels, _identity(options)], run)

    def feature_model(self, seed: int) -> str:
        """The folder of an HMCAN that learned from the training split."""
        options = self.options(seed=seed, model="hmcan", hold_out="split", use_wording=False)
        folder = self._path_of(["feature model", _identity(options)]).with_suffix("")
        if not (folder / CONFIG_FILE).exists():
            fitted = fit_detector(self.splits, options, make_accelerator(options))
            fit_calibration(fitted, options)
            fitted.store.model.save_pretrained(folder)
        return str(folder)

    def saved_model(self, folder: str) -> np.ndarray:
        """A checkpoint's log-odds for `held_out`."""

        def run() -> Margins:
            store, rows = stored_features(load_model(folder), self.held_out, "held-out")
            log_odds = store.model.config.calibration.log_odds(raw_margins(store, rows))
            return {"default": _align(log_odds.numpy(), rows, self.held_out)}

        return self._once(["saved model", Path(folder).name], run)["default"]

    def baselines(self) -> Margins:
        """The baselines' margins for `held_out`. A probe has the strength that is most accurate on validation."""

        def run() -> Margins:
            rows = self.splits["train"] + self.held_out
            train_size = len(self.splits["train"])
            labels = np.array([row.label for row in rows])
            is_train = np.arange(len(rows)) < train_size
            validation = slice(train_size, len(self.development))

            def validation_accuracy(margins: np.ndarray) -> float:
                is_right = (margins > 0) == labels
                return is_right[validation].mean()

            results = {"majority": np.full(len(rows), labels[is_train].mean() - 0.5)}
            for name, inputs in self._probe_inputs(rows).items():
                candidates = [probe_margins(rows, is_train, inputs, strength) for strength in _strengths(inputs)]
                results[name] = max(candidates, key=validation_accuracy)
            return {name: margins[train_size:] for name, margins in results.items()}

        return self._once(["baselines", self._encoders()], run)

    def cross_validated(self, seed: int, **changes: Any) -> Margins:
        """Uncalibrated margins for `development`. A fold's model stops early on groups drawn from the other four."""
        options = self.options(seed=seed, hold_out="split", **changes)

        def run() -> Margins:
            rows = self.development
            folds = grouped_folds(rows, self.groups, FOLDS, seed)
            margins = np.zeros(len(rows))
            for fold in range(FOLDS):
                train, validation = hold_out(pick(rows, folds != fold), self.groups[folds != fold], seed)
                parts: Splits = {"train": train, "validation": validation, "test": pick(rows, folds == fold)}
                fitted = fit_detector(parts, options, make_accelerator(options))
                mixed = fitted.mixture.log_odds(raw_margins(fitted.store, fitted.test))
                margins += _align(mixed.numpy(), fitted.test, rows)
            return {"default": margins}

        return self._once(["cross-validated", _identity(options)], run)

    def cross_validated_baselines(self, seed: int) -> Margins:
        def run() -> Margins:
            folds = grouped_folds(self.development, self.groups, FOLDS, seed)
            return {
                f"{name}, C = {strength}": out_of_fold(self.development, folds, inputs, strength)
                for name, inputs in self._probe_inputs(self.development).items()
                for strength in _strengths(inputs)
            }

        return self._once(["cross-validated baselines", seed, self._encoders()], run)

    @cached_property
    def groups(self) -> np.ndarray:
        return Copies(self.development).groups

    def _held_out_margins(self, fitted: Fitted, options: TrainingOptions) -> Margins:
        store = fitted.store
        validation = readable(self.splits["validation"], "validation", store)
        rows = validation + fitted.test
        margins = raw_margins(store, rows)
        results = {
            "default": store.model.config.calibration.log_odds(margins).numpy(),
            "network": margins.network.numpy(),
        }
        if store.model.has_graph:
            parts = [part for part in (validation, fitted.test) if part]
            for share in self._shares(options):
                by_part = [network_margins(store, part, transductive=True, pseudo_label_share=share) for part in parts]
                results[f"transductive {share}"] = np.concatenate(by_part)
        return {name: _align(values, rows, self.held_out) for name, values in results.items()}

    def _once(self, recipe: list[Any], run: Callable[[], Margins]) -> Margins:
        """The stored margins of this recipe. `run` makes them the first time."""
        path = self._path_of(recipe)
        if not path.exists():
            logger.info("Run %s: %s", path.stem, recipe[0])
            margins = {name: np.ascontiguousarray(values) for name, values in run().items()}
            with atomic_file(path) as staged:
                save_file(margins, staged, {"recipe": json.dumps(recipe)})
        return dict(sorted(load_file(path).items()))

    def _path_of(self, recipe: list[Any]) -> Path:
        identity = json.dumps([version("fake-news-detection"), self.digest, recipe])
        return self.folder / f"{hashlib.sha256(identity.encode()).hexdigest()[:24]}.safetensors"

    def _shares(self, options: TrainingOptions) -> tuple[float, ...]:
        """The shares of pseudo labels that the tables need of this run."""
        if not self.has("pseudo_label") or options.variant == "fcn":
            return (0.0,)
        if options.variant is None and options.mask_rate is None:
            return PSEUDO_LABEL_SHARES
        return (0.0, 0.05)

    def _encoders(self) -> list[Any]:
        options = self.options(model="glpn")
        return [_folder_digests(options), options.image_size, *map(options.encoder, ("text", "image", "clip"))]

    def _probe_inputs(self, rows: list[Row]) -> dict[str, np.ndarray | None]:
        """The embeddings that GLPN reads, and the token encoders' too where they are others."""
        inputs: dict[str, np.ndarray | None] = {"TF-IDF": None} if any(row.post().text for row in rows) else {}
        options = self.options(model="glpn")
        if options.encoder("clip"):
            options = self.options(model="llm-mrd")
        model = TASKS[options.model].build_model(self.splits["train"], options)
        store = CachedFeatureStore(model, FeatureCache(options.cache_dir, options.cache_max_gb))
        load_features(store, [row for row in rows if store.keys(row.post())])
        for name, values in probe_inputs(rows, store).items():
            inputs[f"probe on {name.replace('clip_', 'pooled ')}"] = values
        return inputs


def _with_few_labels(corpus: Corpus, count: int, seed: int) -> Corpus:
    """As a desk would have it: one table, of which only `count` random rows are labelled. The test rows stay."""
    rows = [row for row in corpus.rows if row.split != "test"]
    is_labelled = np.random.default_rng(seed).permutation(len(rows)) < count
    labels = np.where(is_labelled, [row.label for row in rows], UNLABELLED).tolist()
    table = [replace(row, label=label, split="train") for row, label in zip(rows, labels, strict=True)]
    return Corpus(table + corpus.split("test"))


def _identity(options: TrainingOptions) -> dict[str, Any]:
    return {**options.settings(), "folders": _folder_digests(options)}


def _folder_digests(options: TrainingOptions) -> list[str]:
    """The digests of the models that are local folders. A folder may be written again, or share its name."""
    named = (options.feature_model, options.text_encoder, options.image_encoder, options.clip_encoder)
    return [pin_model(name)[2] for name in named if name and Path(name).is_dir()]


def _strengths(inputs: np.ndarray | None) -> tuple[float, ...]:
    return (TF_IDF_STRENGTH,) if inputs is None else PROBE_STRENGTHS


def _align(values: np.ndarray, scored: list[Row], rows: list[Row]) -> np.ndarray:
    """The values of the `scored` rows, laid out over `rows`. One that the model could not read gets 0: even odds."""
    by_row = dict(zip(map(id, scored), values.tolist(), strict=True))
    return np.array([by_row.get(id(row), 0.0) for row in rows])
