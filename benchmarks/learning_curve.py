"""A desk's first labels: from a checkpoint that never saw their benchmark, from scratch, and by TF-IDF.

    python -m benchmarks.learning_curve --dataset data/pheme --init runs/bundle/without-pheme

The labels are drawn from the training split, and a model holds some of them back to stop and calibrate on. Scores are
on the dataset's validation split, which none of them sees.
"""

import argparse

import numpy as np
from scipy.special import expit

from dataset_scripts.copies import Copies
from dataset_scripts.storage import read_dataset
from fake_news_detection.evaluation.metrics import compute_metrics
from fake_news_detection.evaluation.predictions import raw_margins
from fake_news_detection.experiments.baselines import TF_IDF_STRENGTH, probe_margins
from fake_news_detection.experiments.results import mean_and_spread
from fake_news_detection.training.data import hold_out
from fake_news_detection.training.fitting import fit_calibration, fit_detector
from fake_news_detection.training.hardware import make_accelerator
from fake_news_detection.training.options import TrainingOptions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", required=True)
    parser.add_argument("--init", required=True)
    parser.add_argument("--labels", type=int, nargs="+", default=[50, 200, 1000])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    args = parser.parse_args()

    corpus = read_dataset(args.dataset)
    pool, scored = corpus.split("train"), corpus.split("validation")
    print(f"Accuracy (AUC), n = {len(scored):,}\n| labels | --init | from scratch | TF-IDF |\n|---|---|---|---|")
    for count in args.labels:
        margins: dict[str | None, list[np.ndarray]] = {args.init: [], None: [], "TF-IDF": []}
        for seed in args.seeds:
            rows = [pool[i] for i in np.random.default_rng(seed).permutation(len(pool))[:count]]
            train, validation = hold_out(rows, Copies(rows).groups, seed)
            for init in (args.init, None):
                options = TrainingOptions([], "unused", init=init, seed=seed)
                parts = {"train": train, "validation": validation, "test": scored}
                fitted = fit_detector(parts, options, make_accelerator(options))
                fit_calibration(fitted, options)
                calibration = fitted.store.model.config.calibration
                margins[init].append(calibration.log_odds(raw_margins(fitted.store, scored)).numpy())
            is_train = np.arange(count + len(scored)) < count
            margins["TF-IDF"].append(probe_margins(rows + scored, is_train, None, TF_IDF_STRENGTH)[count:])
        cells = []
        for seeds in margins.values():
            scores = [compute_metrics(np.array([row.label for row in scored]), expit(one)) for one in seeds]
            accuracy, auc = (mean_and_spread([one[name] for one in scores]) for name in ("accuracy", "auc"))
            cells.append(f"{accuracy} ({auc[:5]})")
        print(f"| {count:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
