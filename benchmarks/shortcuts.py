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
from modeling_shared.pipeline_detector import FakeNewsPipeline


def compare_languages(detect: FakeNewsPipeline) -> None:
    with Path(__file__).with_name("translations.tsv").open(encoding="utf-8") as file:
        pairs = list(csv.DictReader(file, delimiter="\t"))
    for language in pairs[0]:
        results = detect([pair[language] for pair in pairs])
        scores = np.array([result["fake_probability"] for result in results])
        notices, rumours = scores.reshape(2, -1).mean(1)  # The file's first half is notices.
        print(f"{language}: mean P(fake) {scores.mean():.2f}; notices {notices:.2f}, rumours {rumours:.2f}")


def compare_pictures(detect: FakeNewsPipeline, dataset: str) -> None:
    corpus = read_dataset(dataset)
    rows = [row for row in corpus.split("validation") if row.picture and row.post().text]
    labels = np.array([row.label for row in rows])
    weights = copy_weights(rows)
    store, _ = stored_features(detect.model, rows, "validation")
    without_pictures = [replace(row, picture=None) for row in rows]
    for name, variant in {"with pictures": rows, "without": without_pictures}.items():
        scores = score_rows(store, variant).probabilities
        real = np.average(scores[labels == 0], weights=weights[labels == 0])
        fake = np.average(scores[labels == 1], weights=weights[labels == 1])
        print(f"{name}: mean P(fake) {(real + fake) / 2:.2f}; real posts {real:.2f}, fakes {fake:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--dataset", required=True, help="a prepared dataset with pictures")
    args = parser.parse_args()

    detect = load_pipeline(args.model)
    compare_languages(detect)
    compare_pictures(detect, args.dataset)


if __name__ == "__main__":
    main()
