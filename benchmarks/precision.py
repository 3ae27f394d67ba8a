"""Score a test split at each precision beside the plain fp32 path, and on CUDA train both models at each.

    python -m benchmarks.precision --model runs/compact --dataset data/mediaeval

Training is timed whole, with an empty feature cache.
"""

import argparse
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from accelerate.state import AcceleratorState
from transformers import pipeline

from dataset_scripts.storage import read_dataset
from fake_news_detection.checkpoints import load_pipeline
from fake_news_detection.training.options import TrainingOptions
from fake_news_detection.training.presets import MODELS
from fake_news_detection.training.run import train
from modeling_shared.detector.configuration_detector import TASK
from modeling_shared.posts.post import Post

from .paper_path import score_as_the_papers
from .speed import as_input, is_complete
from .timing import timed


def compare_scores(model: str, dataset: str) -> None:
    corpus = read_dataset(dataset)
    posts = [as_input(row) for row in corpus.split("test") if is_complete(row)]
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        plain = score_as_the_papers(load_pipeline(model).model, [Post.of(**post) for post in posts])
    print(f"| dtype, {len(posts):,} posts | ms a post | largest gap in probability | mean gap | labels changed |")
    dtypes = ["auto", "float16", "bfloat16"] if torch.cuda.is_available() else ["auto"]
    for dtype in dtypes:
        detect = pipeline(TASK, model=model, dtype=dtype)
        detect(posts[:200])
        seconds, results = timed(partial(detect, posts))
        probabilities = np.array([result["fake_probability"] for result in results])
        gaps = np.abs(probabilities - plain)
        changed = np.sum((probabilities > 0.5) != (np.array(plain) > 0.5))
        print(f"| {dtype} | {1000 * seconds / len(posts):.2f} | {gaps.max():.4f} | {gaps.mean():.4f} | {changed} |")


def compare_training(dataset: str) -> None:
    print("| model | --mixed_precision | seconds | epochs | validation accuracy | test accuracy |")
    for model, precision in product(MODELS, ("no", "fp16", "bf16")):
        AcceleratorState._reset_state(reset_partial_state=True)  # It keeps a process's first precision.
        with tempfile.TemporaryDirectory() as folder:
            run = str(Path(folder, "run"))
            cache = str(Path(folder, "cache"))
            options = TrainingOptions([dataset], run, model=model, mixed_precision=precision, cache_dir=cache)
            seconds, metrics = timed(partial(train, options))
        scores = " | ".join(f"{metrics[split]['accuracy']:.3f}" for split in ("validation", "test"))
        print(f"| {model} | {precision} | {seconds:.0f} | {len(metrics['training']['history'])} | {scores} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--dataset", required=True, help="a prepared dataset with pictures")
    args = parser.parse_args()
    compare_scores(args.model, args.dataset)
    if torch.cuda.is_available():
        compare_training(args.dataset)


if __name__ == "__main__":
    main()
