"""GLPN-LLM and its comparisons on a dataset's test split, over seeds, beside the plain baselines.

    python -m benchmarks.glpn_variants --dataset data/pheme [--variants ...] [any option of `fake-news train`]

A variant with "llm" differs from the one without only in scoring, so the two share a training run.
"""

import sys
from dataclasses import replace

import numpy as np
from accelerate.utils import set_seed
from transformers import HfArgumentParser

from dataset_scripts.storage import read_dataset
from fake_news_detection.feature_cache import CachedFeatureStore, FeatureCache
from fake_news_detection.training.graph_task import GraphTask
from fake_news_detection.training.hardware import make_accelerator
from fake_news_detection.training.loop import fit
from fake_news_detection.training.options import TrainingOptions
from fake_news_detection.training.run import usable_splits
from fake_news_detection.training.wording import fit_wording

from .grouped_auc import PROBE_STRENGTHS, probe_inputs, probe_margins

WITH_LLM = {"fcn-lp": "fcn-lp-llm", "glpn": "glpn-llm"}


def main() -> None:
    parser = HfArgumentParser(TrainingOptions, description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    parser.add_argument("--variants", nargs="+", default=["fcn", "fcn-lp", "glpn"])
    options, args = parser.parse_args_into_dataclasses(["--output_dir", "unused", "--model", "glpn", *sys.argv[1:]])
    corpus = read_dataset(options.dataset)
    train, validation, test = usable_splits(corpus).values()
    store = CachedFeatureStore(GraphTask.build_model(train, options), FeatureCache(options.cache_dir))
    store.load([row.post() for row in train + validation + test])
    labels = np.array([row.label for row in test])
    judged = [row.columns["pseudo_label"] == row.label for row in test if "pseudo_label" in row.columns]

    scores: dict[str, list[float]] = {}
    for variant in args.variants:
        for seed in args.seeds:
            set_seed(seed)
            settings = replace(options, variant=variant, seed=seed)
            task = GraphTask(GraphTask.build_model(train, settings), train, store, settings)
            fit(task, validation, settings, make_accelerator(settings))
            fit_wording(task, train, validation)
            margins = {f"{variant}, alone": task.margins(test), f"{variant}, transductive": task.margins(test, True)}
            if judged and variant in WITH_LLM:
                task.model.config.variant = WITH_LLM[variant]
                margins[f"{WITH_LLM[variant]}, transductive"] = task.margins(test, True)
            for name, values in margins.items():
                scores.setdefault(name, []).append(float(((values > 0) == labels).mean()))

    print(f"Test accuracy, n = {len(test):,}, {len(args.seeds)} seeds")
    for name, accuracies in scores.items():
        print(f"{name:28} {np.mean(accuracies):.3f} ± {np.std(accuracies):.3f}")
    if judged:
        print(f"{'the LLM alone':28} {np.mean(judged):.3f} on the {len(judged):,} posts that it judged")
    rows = train + validation + test
    sides = np.array([-1] * len(train) + [0] * len(validation) + [1] * len(test))
    truth = np.array([row.label for row in rows])
    print(f"{'majority':28} {(labels == truth[sides < 0].mean().round()).mean():.3f}")
    for name, inputs in {"TF-IDF": None, **probe_inputs(rows, store)}.items():
        right = [
            (probe_margins(rows, sides < 0, inputs, c) > 0) == truth
            for c in ([10] if inputs is None else PROBE_STRENGTHS)
        ]
        print(f"{name:28} {max(right, key=lambda one: one[sides == 0].mean())[sides == 1].mean():.3f}")


if __name__ == "__main__":
    main()
