"""What the teacher's chains add to LLM-MRD's network, by the distance, its weight and the number of labels.

    python -m benchmarks.distillation --dataset data/weibo --labels 200 all

Scores are the network's own, on whole topics held out of the training and validation splits, with copies weighed once.
With few labels, every other row still gives its chain. The test split is not read.
"""

import argparse
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.preprocessing import StandardScaler

from dataset_scripts.copies import copy_weights
from dataset_scripts.corpus import Row
from dataset_scripts.storage import read_dataset
from fake_news_detection.evaluation.metrics import weighted_scores
from fake_news_detection.evaluation.predictions import network_margins
from fake_news_detection.experiments.baselines import probe_inputs
from fake_news_detection.experiments.results import mean_and_spread
from fake_news_detection.stored_features import stored_features
from fake_news_detection.training.fitting import fit_detector
from fake_news_detection.training.hardware import make_accelerator
from fake_news_detection.training.options import TrainingOptions
from fake_news_detection.training.rows.folds import Fold, plan_folds
from fake_news_detection.training.student import StudentTask
from modeling_shared.encoders.feature_store import FeatureStore
from modeling_shared.posts.post import UNLABELLED, VIEWS

CHAINS = [f"{view}_reasoning_embedding" for view in VIEWS]
RECIPES: dict[str, dict[str, Any] | None] = {
    "no chains": None,
    "KL": {},
    "KL, lambda 5": {"distillation_weight": 5.0},
    "cosine, lambda 5": {"distillation_loss": "cosine", "distillation_weight": 5.0},
    "contrastive": {"distillation_loss": "contrastive"},
    "LoRA, no chains": None,
    "LoRA, KL": {},
}
LORA = {"lora_rank": 8, "lora_epochs": 1}


def chain_of(row: Row) -> np.ndarray | None:
    return next((row.columns[name] for name in CHAINS if name in row.columns), None)


def diagnose(fold: Fold, store: FeatureStore) -> str:
    """By linear probes: what the chains know of the label, and how much of that can be told from the post."""
    rows = fold.train + fold.held_out
    is_train = np.arange(len(rows)) < len(fold.train)
    labels = np.array([row.label for row in rows])
    weights = copy_weights(rows)
    *_, features = probe_inputs(rows, store).values()
    posts = StandardScaler().fit_transform(features)
    chains = StandardScaler().fit_transform(np.stack([chain_of(row) for row in rows]))  # type: ignore[misc]
    predicted = Ridge(alpha=1000).fit(posts[is_train], chains[is_train], weights[is_train]).predict(posts)

    def auc(inputs: np.ndarray) -> float:
        probe = LogisticRegression(C=0.01, max_iter=300).fit(inputs[is_train], labels[is_train], weights[is_train])
        return roc_auc_score(
            labels[~is_train], probe.decision_function(inputs[~is_train]), sample_weight=weights[~is_train]
        )

    explained = r2_score(chains[~is_train], predicted[~is_train])
    return (
        f"A probe's AUC on the post {auc(posts):.3f}, on its chain {auc(chains):.3f}, on the chain as predicted from "
        f"the post {auc(predicted):.3f}. The post explains {explained:.0%} of the chain's variance."
    )


def scores_of(fold: Fold, recipe: str, labels: int, seed: int, epochs: int) -> tuple[float, float]:
    """The accuracy and AUC on the held-out rows, which also choose the epoch, for every recipe alike."""
    drawn = [fold.train[i] for i in np.random.default_rng(seed).permutation(len(fold.train))]
    settings = RECIPES[recipe]
    if settings is None:
        train = [replace(row, columns={}) for row in drawn[:labels]]
    else:
        train = drawn[:labels] + [replace(row, label=UNLABELLED) for row in drawn[labels:]]
    settings = (settings or {}) | (LORA if recipe.startswith("LoRA") else {})
    epochs = epochs * len(drawn) // len(train)  # As many updates with the unlabelled rows as without.
    options = TrainingOptions([], "", hold_out="split", use_wording=False, seed=seed, epochs=epochs, **settings)
    splits = {"train": train, "validation": fold.held_out, "test": []}
    fitted = fit_detector(splits, options, make_accelerator(options))
    truth = np.array([row.label for row in fold.held_out])
    margins = network_margins(fitted.store, fold.held_out)
    scores = weighted_scores(truth, expit(margins), None, copy_weights(fold.held_out)[None])
    return scores["accuracy"][0], scores["auc"][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", required=True)
    parser.add_argument("--labels", nargs="+", default=["200", "all"])
    parser.add_argument("--recipes", nargs="*", choices=RECIPES, default=[one for one in RECIPES if "LoRA" not in one])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--epochs", type=int, default=8)
    args = parser.parse_args()

    corpus = read_dataset(args.dataset)
    rows = [row for row in corpus.rows if row.split != "test" and chain_of(row) is not None]
    store, rows = stored_features(StudentTask.build_model(rows, TrainingOptions([], "")), rows, "training")
    folds = plan_folds({"train": rows, "validation": []}, "topics", store, seed=0).folds[:-1]
    folds = [folds[seed % len(folds)] for seed in args.seeds]
    print(f"{len(rows):,} posts with a chain. Each seed has a fold of its own, of about a fifth of them.")
    print(*(diagnose(fold, store) for fold in folds), sep="\n")
    print("| labels | | accuracy | AUC |\n|---|---|---|---|")
    for labels in args.labels:
        count = len(rows) if labels == "all" else int(labels)
        for recipe in args.recipes:
            runs = [
                scores_of(fold, recipe, count, seed, args.epochs) for seed, fold in zip(args.seeds, folds, strict=True)
            ]
            accuracy, auc = map(mean_and_spread, zip(*runs, strict=True))
            print(f"| {labels} | {recipe} | {accuracy} | {auc} |", flush=True)


if __name__ == "__main__":
    main()
