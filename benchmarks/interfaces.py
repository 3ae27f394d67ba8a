"""Time every way in, on 1, 100 and 10,000 posts that all differ.

    python -m benchmarks.interfaces --model runs/compact --pictures data/mediaeval --texts data/pheme data/weibo

Texts are drawn from the datasets, long Chinese ones included, and numbered. Some posts have a picture of their own,
and one in five of those is a 12-megapixel JPEG. Commands are timed whole, from a cold start and with an empty cache.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset, Image

from dataset_scripts.storage import read_dataset
from dataset_scripts.tables.writing import write_table
from fake_news_detection.checkpoints import load_pipeline, locate
from modeling_shared.encoders.feature_store import in_steps
from modeling_shared.pipeline_detector import FakeNewsPipeline
from modeling_shared.posts.post import LABELS

from .reposts import crop
from .timing import timed

# On Linux a child inherits the peak memory of a large parent, so a small one starts each command.
MEASURE = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
MEASURE += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
FIRST_RESULT = """
import sys, time
start = time.perf_counter()
from transformers import pipeline
imported = time.perf_counter()
import fake_news_detection
pipeline("fake-news-detection", model=sys.argv[1])("Raw milk cures asthma")
print(f"importing transformers: {imported - start:.2f} s; a first result: {time.perf_counter() - imported:.2f} s more")
"""


def make_posts(count: int, folder: Path, args: argparse.Namespace) -> list[dict[str, Any]]:
    rng = random.Random(count)
    corpus = read_dataset(args.pictures)
    pictures = list(dict.fromkeys(row.picture for row in corpus.rows if row.picture))
    texts = [[row for row in read_dataset(name).rows if row.post().text] for name in args.texts]
    posts = []
    for number in range(count):
        row = rng.choice(rng.choice(texts))
        path = None
        if number % args.picture_every == 0:
            image = crop(rng.choice(pictures).decode(), rng)
            if number % (5 * args.picture_every) == 0:
                image = image.resize((4000, 3000))
            path = str(folder / f"{number}.jpg")
            image.save(path, quality=90)
        posts.append({"id": str(number), "text": f"{row.text} {number}", "image": path, "label": LABELS[row.label]})
    return posts


def time_call(call: Callable[[], object]) -> str:
    seconds, _ = timed(call)
    return f"{seconds:.2f} s"


def time_command(folder: Path, *arguments: str | Path) -> str:
    line = [sys.executable, "-c", MEASURE, sys.executable, "-m", "fake_news_cli", *map(str, arguments)]
    environment = {**os.environ, "FAKE_NEWS_CACHE": str(folder / "cache")}
    seconds, run = timed(lambda: subprocess.run(line, env=environment, capture_output=True, text=True))
    if run.returncode:
        raise RuntimeError(run.stderr)
    return f"{seconds:.1f} s, {int(run.stdout) * 1024 / 1e9:.2f} GB"


def interfaces(
    posts: list[dict[str, Any]], folder: Path, model: str, detect: FakeNewsPipeline
) -> dict[str, Callable[[], str]]:
    """For each interface, a function that runs it on these posts and returns what it cost."""
    table = folder / "posts.csv"
    write_table(posts, table)
    dataset = Dataset.from_list(posts).cast_column("image", Image())
    data = folder / "data"
    memory = ["--memory", folder / "memory"]
    output = ["--output", folder / "out.csv"]

    @torch.no_grad()
    def forward() -> None:
        for batch in in_steps(posts, 32):
            texts = [post["text"] for post in batch]
            images = [post["image"] for post in batch]
            detect.model(**detect.processor(text=texts, images=images))

    calls: dict[str, Callable[[], object]] = {
        "pipeline, one post at a time": lambda: [detect(post) for post in posts],
        "pipeline, a list": lambda: detect(posts),
        "pipeline, a generator": lambda: list(detect(iter(posts))),
        "pipeline, a Dataset": lambda: detect(dataset),
        "AutoModel, batches of 32": forward,
    }
    commands: dict[str, list[Any]] = {
        "--help": ["--help"],
        "detect": ["detect", table, "--model", model, *output],
        "memory add": ["memory", "add", table, *memory],
        "memory list": ["memory", "list", *memory],
        "detect --memory": ["detect", table, "--model", model, *memory, *output],
    }
    if len(posts) > 1:
        commands["prepare"] = ["prepare", "table", table, "--output", data]
        commands["audit"] = ["audit", data]
        commands["train"] = ["train", "--dataset", data, "--output_dir", folder / "run"]
    return {
        **{name: partial(time_call, call) for name, call in calls.items()},
        **{name: partial(time_command, folder, *line) for name, line in commands.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--pictures", required=True)
    parser.add_argument("--texts", nargs="+", required=True)
    parser.add_argument("--posts", type=int, nargs="+", default=[1, 100, 10_000])
    parser.add_argument("--picture-every", type=int, default=10, metavar="N", help="one post in N has a picture")
    parser.add_argument("--only", nargs="+", help="these interfaces, by the names printed")
    args = parser.parse_args()

    for _ in range(3):
        subprocess.run([sys.executable, "-c", FIRST_RESULT, locate(args.model)], check=True)
    detect = load_pipeline(args.model)
    for count in args.posts:
        with tempfile.TemporaryDirectory() as folder:
            posts = make_posts(count, Path(folder), args)
            detect(posts[0])
            for name, run in interfaces(posts, Path(folder), args.model, detect).items():
                if not args.only or name in args.only:
                    print(f"{count:>6} | {name} | {run()}", flush=True)


if __name__ == "__main__":
    main()
