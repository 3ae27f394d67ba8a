"""Grouped AUC: five folds outside the test split, copies and an image's posts in one fold, each image weighed once.

    python -m benchmarks.grouped_auc --dataset data/mediaeval [--seeds 0 1 2] [any option of `fake-news train`]

Each fold's model stops early on a validation split of its own, drawn from the other four folds; the baselines train
on all four. The AUC is over all folds' margins pooled, uncalibrated for the model as for the baselines.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from accelerate.utils import set_seed
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler
from transformers import HfArgumentParser

from dataset_scripts.copies import Copies
from dataset_scripts.corpus import Row, picture_weights
from dataset_scripts.splits import VALIDATION_SIZE, draw_groups, grouped_folds
from dataset_scripts.storage import read_dataset
from fake_news_detection.feature_cache import CachedFeatureStore, FeatureCache
from fake_news_detection.training.hardware import make_accelerator
from fake_news_detection.training.loop import fit
from fake_news_detection.training.options import TrainingOptions
from fake_news_detection.training.run import TASKS, usable_splits
from fake_news_detection.training.wording import fit_wording

FOLDS = 5
PROBE_STRENGTHS = (0.001, 0.01, 0.1)


def pick(rows: Sequence[Row], mask: np.ndarray) -> list[Row]:
    return [rows[i] for i in np.flatnonzero(mask).tolist()]


def model_margins(
    rows: list[Row], groups: np.ndarray, folds: np.ndarray, store: CachedFeatureStore, options: TrainingOptions
) -> np.ndarray:
    margins = np.zeros(len(rows))
    for fold in range(FOLDS):
        rest = pick(rows, folds != fold)
        held = draw_groups(rest, groups[folds != fold], VALIDATION_SIZE, np.random.default_rng(options.seed))
        train, validation = pick(rest, ~held), pick(rest, held)
        set_seed(options.seed)
        task = TASKS[options.model](TASKS[options.model].build_model(train, options), train, store, options)
        fit(task, validation, options, make_accelerator(options))
        fit_wording(task, train, validation)
        margins[folds == fold] = task.margins(pick(rows, folds == fold))
    return margins


def probe_inputs(rows: list[Row], store: CachedFeatureStore) -> dict[str, np.ndarray]:
    """The model's own features, averaged over tokens; zero where a post lacks one."""
    posts = [store.features(row.post()) for row in rows]
    inputs = {}
    for name in dict.fromkeys(name for post in posts for name in post):
        means = {id(post[name]): post[name] for post in posts if name in post}
        means = {key: tokens.float().mean(0) for key, tokens in means.items()}
        zero = torch.zeros_like(next(iter(means.values())))
        inputs[name] = torch.stack([means[id(post[name])] if name in post else zero for post in posts]).numpy()
    return {**inputs, "all features": np.concatenate(list(inputs.values()), axis=1)}


def probe_margins(rows: list[Row], train: np.ndarray, inputs: np.ndarray | None, strength: float) -> np.ndarray:
    """Logistic regression on `inputs`, or without them on character TF-IDF, fitted to the rows that `train` marks."""
    labels, weights = np.array([row.label for row in rows]), np.array(picture_weights(rows))
    if inputs is None:
        vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), min_df=2, sublinear_tf=True)
        x = vectorizer.fit([row.post().text for row in pick(rows, train)]).transform([row.post().text for row in rows])
    else:
        x = StandardScaler().fit(inputs[train], sample_weight=weights[train]).transform(inputs)
    probe = LogisticRegression(C=strength, max_iter=300).fit(x[train], labels[train], sample_weight=weights[train])
    return probe.decision_function(x)


def out_of_fold(rows: list[Row], folds: np.ndarray, inputs: np.ndarray | None, strength: float) -> np.ndarray:
    return np.choose(folds, [probe_margins(rows, folds != fold, inputs, strength) for fold in range(FOLDS)])


def main() -> None:
    parser = HfArgumentParser(TrainingOptions, description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4], help="each draws its own folds")
    parser.add_argument("--skip_baselines", action="store_true")
    options, args = parser.parse_args_into_dataclasses(["--output_dir", "unused", *sys.argv[1:]])
    corpus = read_dataset(options.dataset)  # Its pictures last as long as it does.
    splits = usable_splits(corpus)
    rows = splits["train"] + splits["validation"]
    store = CachedFeatureStore(
        TASKS[options.model].build_model(rows, options), FeatureCache(options.cache_dir, options.cache_max_gb)
    )
    rows = [row for row in rows if store.keys(row.post())]
    store.load([row.post() for row in rows])
    groups = Copies(rows).groups
    inputs = {} if args.skip_baselines else probe_inputs(rows, store)

    scores: dict[str, list[float]] = {}
    for seed in args.seeds:
        folds = grouped_folds(rows, groups, FOLDS, seed)
        margins = {options.model: model_margins(rows, groups, folds, store, replace(options, seed=seed))}
        if inputs:
            margins["TF-IDF"] = out_of_fold(rows, folds, None, 10)
        for name, values in inputs.items():
            margins |= {f"probe, {name}, C={c}": out_of_fold(rows, folds, values, c) for c in PROBE_STRENGTHS}
        for name, values in margins.items():
            auc = roc_auc_score([row.label for row in rows], values, sample_weight=picture_weights(rows))
            scores.setdefault(name, []).append(auc)
    print(f"n = {len(rows):,} posts in {len(set(groups)):,} groups; {len(args.seeds)} seeds; majority: 0.500")
    for name, aucs in scores.items():
        print(f"{name:32} {np.mean(aucs):.3f} ± {np.std(aucs):.3f}   by seed: {np.round(aucs, 3)}")


if __name__ == "__main__":
    main()
