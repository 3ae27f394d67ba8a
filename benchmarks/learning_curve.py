"""A desk's first labels, on a feed that the starting checkpoint never saw, beside TF-IDF on the same labels.

    python -m benchmarks.learning_curve --dataset data/weibo21 data/pheme --init bundled
    python -m benchmarks.learning_curve --dataset constraint coaid ced --public PATH

The labels are drawn at random, and go through `fake-news train` as a table would. Scores are on other posts of the
set, none of them a copy of a labelled one.
"""

import argparse
from pathlib import Path

import numpy as np

from dataset_scripts.copies import has_near_copy
from dataset_scripts.corpus import Corpus, Row
from dataset_scripts.storage import read_dataset
from fake_news_detection.evaluation.metrics import SCORES, Metrics
from fake_news_detection.evaluation.predictions import measure_rows
from fake_news_detection.experiments.baselines import TF_IDF_STRENGTH, probe_margins
from fake_news_detection.experiments.results import mean_and_spread
from fake_news_detection.training.fitting import fit_calibration, fit_detector
from fake_news_detection.training.hardware import make_accelerator
from fake_news_detection.training.options import TrainingOptions
from fake_news_detection.training.rows.splits import pick, usable_splits

from .public_sets import PUBLIC_SETS, read_public_set

SHOWN = ("accuracy", "auc", "decided_share", "decided_error")
MOST_SCORED = 1000


def model_scores(labelled: list[Row], scored: list[Row], init: str | None, seed: int) -> Metrics:
    options = TrainingOptions([], "unused", init=init, seed=seed)
    for row in labelled:
        row.split = "train"
    splits = usable_splits(Corpus(labelled)) | {"test": scored}
    fitted = fit_detector(splits, options, make_accelerator(options))
    fit_calibration(fitted, options)
    return measure_rows(fitted.store, fitted.test)


def tf_idf_accuracy(labelled: list[Row], scored: list[Row]) -> float:
    is_train = np.arange(len(labelled) + len(scored)) < len(labelled)
    margins = probe_margins(labelled + scored, is_train, None, TF_IDF_STRENGTH)[len(labelled) :]
    return float(np.mean((margins > 0) == [row.label for row in scored]))


def measure(rows: list[Row], count: int, init: str | None, seeds: list[int]) -> list[str]:
    """TF-IDF's accuracy, and the model's SHOWN scores. The error is over the draws that decided any post."""
    shuffled = [rows[i] for i in np.random.default_rng(0).permutation(len(rows))]
    others = shuffled[:MOST_SCORED]
    pool = shuffled[MOST_SCORED:]
    baseline = []
    metrics = []
    for seed in seeds:
        labelled = [pool[i] for i in np.random.default_rng(seed).permutation(len(pool))[:count]]
        scored = pick(others, ~has_near_copy(others, labelled))
        baseline.append(tf_idf_accuracy(labelled, scored))
        metrics.append(model_scores(labelled, scored, init, seed))
    known = [[one[score] for one in metrics if one[score] is not None] for score in SHOWN]
    return [mean_and_spread(baseline), *(mean_and_spread(values) if values else "" for values in known)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", nargs="+", required=True, help=f"prepared, or of {', '.join(PUBLIC_SETS)}")
    parser.add_argument("--public", type=Path, help="the folder of the public sets")
    parser.add_argument("--init", help="default: from scratch")
    parser.add_argument("--labels", type=int, nargs="+", default=[40, 200])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()

    header = ["", "labels", "TF-IDF's accuracy", *(SCORES[score] for score in SHOWN)]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for name in args.dataset:
        corpus = read_public_set(args.public, name) if name in PUBLIC_SETS else read_dataset(name)
        for count in args.labels:
            cells = measure(corpus.rows, count, args.init, args.seeds)
            print(f"| {Path(name).name} | {count:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
