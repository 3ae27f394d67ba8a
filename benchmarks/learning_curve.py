"""A desk's first labels: from a checkpoint that never saw their benchmark, from scratch, and by TF-IDF.

    python -m benchmarks.learning_curve --dataset data/pheme --init runs/bundle/without-pheme

The labels are drawn from the training split, and a model holds some of them back to stop and calibrate on. Scores are
on the dataset's validation split, which none of them sees.
"""

import argparse

import numpy as np
from scipy.special import expit

from dataset_scripts.copies import Copies
from dataset_scripts.corpus import Row
from dataset_scripts.storage import read_dataset
from fake_news_detection.evaluation.metrics import compute_metrics
from fake_news_detection.evaluation.predictions import raw_margins
from fake_news_detection.experiments.baselines import TF_IDF_STRENGTH, probe_margins
from fake_news_detection.experiments.results import mean_and_spread
from fake_news_detection.training.data import hold_out
from fake_news_detection.training.fitting import fit_calibration, fit_detector
from fake_news_detection.training.hardware import make_accelerator
from fake_news_detection.training.options import TrainingOptions


def model_margins(rows: list[Row], scored: list[Row], init: str | None, seed: int) -> np.ndarray:
    """The calibrated log-odds of `scored`, from a model trained on `rows`."""
    train, validation = hold_out(rows, Copies(rows).groups, seed)
    options = TrainingOptions([], "unused", init=init, seed=seed)
    splits = {"train": train, "validation": validation, "test": scored}
    fitted = fit_detector(splits, options, make_accelerator(options))
    fit_calibration(fitted, options)
    calibration = fitted.store.model.config.calibration
    return calibration.log_odds(raw_margins(fitted.store, scored)).numpy()


def tf_idf_margins(rows: list[Row], scored: list[Row]) -> np.ndarray:
    is_train = np.arange(len(rows) + len(scored)) < len(rows)
    return probe_margins(rows + scored, is_train, None, TF_IDF_STRENGTH)[len(rows) :]


def cell(margins_by_seed: list[np.ndarray], scored: list[Row]) -> str:
    """The accuracy with its spread, and the mean AUC in brackets."""
    labels = np.array([row.label for row in scored])
    metrics_by_seed = [compute_metrics(labels, expit(margins)) for margins in margins_by_seed]
    accuracy = mean_and_spread([metrics["accuracy"] for metrics in metrics_by_seed])
    auc = mean_and_spread([metrics["auc"] for metrics in metrics_by_seed])
    mean_auc, _, _ = auc.partition(" ")
    return f"{accuracy} ({mean_auc})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", required=True)
    parser.add_argument("--init", required=True)
    parser.add_argument("--labels", type=int, nargs="+", default=[50, 200, 1000])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    args = parser.parse_args()

    corpus = read_dataset(args.dataset)
    pool = corpus.split("train")
    scored = corpus.split("validation")
    print(f"Accuracy (AUC), n = {len(scored):,}\n| labels | --init | from scratch | TF-IDF |\n|---|---|---|---|")
    for count in args.labels:
        from_checkpoint = []
        from_scratch = []
        tf_idf = []
        for seed in args.seeds:
            drawn = np.random.default_rng(seed).permutation(len(pool))[:count]
            rows = [pool[i] for i in drawn]
            from_checkpoint.append(model_margins(rows, scored, args.init, seed))
            from_scratch.append(model_margins(rows, scored, None, seed))
            tf_idf.append(tf_idf_margins(rows, scored))
        cells = [cell(margins, scored) for margins in (from_checkpoint, from_scratch, tf_idf)]
        print(f"| {count:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
