"""Time the pipeline, on a base and a compact checkpoint, and a training epoch beside the papers' path and peers.

    python -m benchmarks.speed --base runs/base --compact runs/compact --dataset data/mediaeval

Each timed call starts from the picture files, with no feature kept from an earlier one.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from transformers import pipeline

from dataset_scripts.corpus import Row
from dataset_scripts.storage import read_dataset
from fake_news_detection.checkpoints import load_pipeline
from fake_news_detection.feature_cache import CachedFeatureStore, FeatureCache
from fake_news_detection.training.hardware import make_accelerator
from fake_news_detection.training.hmcan_task import HMCANTask
from fake_news_detection.training.loop import run_epoch
from fake_news_detection.training.options import TrainingOptions
from fake_news_detection.training.student import StudentTask
from modeling_llm_mrd.modeling_llm_mrd import LLMMRDModel
from modeling_shared.pipeline_detector import FakeNewsPipeline
from modeling_shared.posts.post import Post

from .paper_path import BATCH_SIZE, score_as_the_papers
from .timing import peak_gigabytes, timed

ROBERTA = "FacebookAI/roberta-base"


def as_input(row: Row) -> dict[str, Any]:
    return {"text": row.text, "image": row.picture and row.picture.source}


def is_complete(row: Row) -> bool:
    return bool(row.picture and row.post().text)


def distinct_posts(rows: list[Row]) -> list[Row]:
    """Complete posts, of which no two share a picture or a text."""
    by_picture = {row.picture: row for row in rows if is_complete(row)}
    return list({row.post().text: row for row in by_picture.values()}.values())


def compare(name: str, rows: list[Row], pipelines: dict[str, FakeNewsPipeline], sample_size: int) -> float:
    """Print a line for each pipeline, and return the baseline's seconds a post."""
    shuffled = np.random.default_rng(0).permutation(len(rows))
    sample = [i for i in shuffled if is_complete(rows[i])][:sample_size]

    def score_plainly(detect: FakeNewsPipeline) -> list[float]:
        return score_as_the_papers(detect.model, [Post.of(**as_input(rows[i])) for i in sample])

    plain_seconds = {}
    plain_probabilities = {}
    for preset, detect in pipelines.items():
        plain_seconds[preset], plain_probabilities[preset] = timed(partial(score_plainly, detect))
    baseline = plain_seconds["base"] / len(sample)
    for preset, detect in pipelines.items():
        seconds, results = timed(partial(detect, [as_input(row) for row in rows]))
        probabilities = np.array([results[i]["fake_probability"] for i in sample])
        gap = np.abs(probabilities - plain_probabilities[preset]).max()
        per_post = seconds / len(rows)
        times = f"{1000 * baseline:.1f} | {1000 * per_post:.2f} | {baseline / per_post:.1f}x"
        print(f"| {name}, {preset} | {len(rows):,} | {times} | {gap:.0e} |")
    return baseline


def compare_with_peers(rows: list[Row], detect: FakeNewsPipeline, sample_size: int) -> None:
    """The peers' heads are untrained, which changes nothing in their speed."""
    options = TrainingOptions([], "unused", model="hmcan", preset="paper-en")
    hmcan = HMCANTask.build_model(rows, options).eval().to(detect.device)
    roberta = pipeline("text-classification", model=ROBERTA, device=detect.device)
    inputs = [as_input(row) for row in rows]
    posts = [Post.of(**post) for post in inputs[:sample_size]]
    texts = [row.post().text for row in rows]
    on_posts = _seconds_each(detect, inputs)
    on_texts = _seconds_each(detect, texts)
    peers: dict[str, tuple[Callable, list, float]] = {
        "HMCAN, on the papers' path": (partial(score_as_the_papers, hmcan), posts, on_posts),
        "a RoBERTa-base pipeline, texts alone": (roberta, texts, on_texts),
        "the same in batches of 32": (partial(roberta, batch_size=32), texts, on_texts),
    }
    for name, (score, their_inputs, ours) in peers.items():
        score(their_inputs[:2])
        theirs = _seconds_each(score, their_inputs)
        print(f"| {name} | {len(rows):,} | {1000 * theirs:.1f} | {1000 * ours:.2f} | {theirs / ours:.1f}x | |")


def _seconds_each(score: Callable, inputs: list) -> float:
    seconds, _ = timed(partial(score, inputs))
    return seconds / len(inputs)


def time_cached_epoch(model: LLMMRDModel, rows: list[Row], dataset: str) -> float:
    """Seconds a post, over an epoch of every training post: no cap on a picture's posts."""
    options = TrainingOptions([dataset], "unused", preset="base-en", posts_per_image=0)
    store = CachedFeatureStore(model, FeatureCache())
    store.load([row.post() for row in rows])
    model.encoders.clear()
    accelerator = make_accelerator(options)
    task = StudentTask(model, rows, store, options)
    wrapped, optimizer = accelerator.prepare(model, torch.optim.AdamW(model.parameters(), fused=True))
    seconds, _ = timed(partial(run_epoch, task, wrapped, optimizer, 0, options, accelerator))
    return seconds / len(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", required=True, help="an LLM-MRD checkpoint, whose encoders the baseline runs too")
    parser.add_argument("--compact", required=True)
    parser.add_argument("--dataset", required=True, help="a prepared dataset with pictures")
    parser.add_argument("--baseline-posts", type=int, default=48, help="the baseline is timed on a sample this large")
    parser.add_argument("--without-epoch", action="store_true", help="which first encodes the whole training split")
    args = parser.parse_args()

    corpus = read_dataset(args.dataset)
    test = corpus.split("test")
    train = corpus.split("train")
    distinct = distinct_posts(test)
    pipelines = {"compact": load_pipeline(args.compact), "base": load_pipeline(args.base)}
    # A GPU's first batch of each size is slow, and a CPU's first large one loads Numba.
    warm_up_size = BATCH_SIZE if torch.cuda.is_available() else 4
    warm_up = [as_input(row) for row in distinct_posts(train)[:warm_up_size]]
    for detect in pipelines.values():
        detect(warm_up)
        score_as_the_papers(detect.model, [Post.of(**post) for post in warm_up])

    processor = torch.cpu.get_capabilities().get("cpu_name")
    base = pipelines["base"]
    device = torch.cuda.get_device_name() if base.device.type == "cuda" else base.device
    print(f"{device}; {processor}, {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads")
    print(
        "| posts | n | papers' path, ms a post | ours | ratio | largest gap in probability |\n|---|---|---|---|---|---|"
    )
    encoding = compare("the test split", test, pipelines, args.baseline_posts)
    compare("all distinct", distinct, pipelines, args.baseline_posts)
    compare_with_peers(distinct, pipelines["compact"], args.baseline_posts)
    if args.without_epoch:
        return
    # An epoch that encodes every post again costs the baseline's forward pass, at the least.
    cached = time_cached_epoch(base.model, train, args.dataset)
    figures = f"{1000 * encoding:.1f} | {1000 * cached:.2f} | {encoding / cached:.0f}x"
    print(f"| an epoch | {len(train):,} | {figures} | |")
    print(f"Peak memory, baseline included: {peak_gigabytes():.1f} GB")


if __name__ == "__main__":
    main()
