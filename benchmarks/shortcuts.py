"""Whether a checkpoint takes a language, or a missing picture, for a label.

    python -m benchmarks.shortcuts --model bundled --dataset data/mediaeval

Language: 24 invented, model-written sentences, each in English and in Chinese. Pictures: the validation posts with and
without theirs, each picture weighed once and the two labels alike.
"""

import argparse
import csv
from dataclasses import replace
from pathlib import Path

import numpy as np

from dataset_scripts.copies import copy_weights
from dataset_scripts.storage import read_dataset
from fake_news_detection.checkpoints import load_pipeline
from fake_news_detection.evaluation.predictions import score_rows
from fake_news_detection.stored_features import stored_features


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--dataset", required=True, help="a prepared dataset with pictures")
    args = parser.parse_args()

    detect = load_pipeline(args.model)
    with Path(__file__).with_name("translations.tsv").open(encoding="utf-8") as file:
        pairs = list(csv.DictReader(file, delimiter="\t"))
    for language in pairs[0]:
        scores = np.array([result["fake_probability"] for result in detect([pair[language] for pair in pairs])])
        notices, rumours = scores.reshape(2, -1).mean(1)
        print(f"{language}: mean P(fake) {scores.mean():.2f}; notices {notices:.2f}, rumours {rumours:.2f}")

    corpus = read_dataset(args.dataset)
    rows = [row for row in corpus.split("validation") if row.picture and row.post().text]
    labels, weights = np.array([row.label for row in rows]), copy_weights(rows)
    store, _ = stored_features(detect.model, rows, "validation")
    for name, some in {"with pictures": rows, "without": [replace(row, picture=None) for row in rows]}.items():
        scores = score_rows(store, some).probabilities
        real, fake = (np.average(scores, weights=weights * (labels == label)) for label in (0, 1))
        print(f"{name}: mean P(fake) {(real + fake) / 2:.2f}; real posts {real:.2f}, fakes {fake:.2f}")


if __name__ == "__main__":
    main()
