"""What a memory adds to scoring posts that match nothing in it. It uses only calls that release 0.1.0 has too.

    python -m benchmarks.memory_cost --claims data/claims --tweets data/pheme --dataset data/mediaeval

The memory has 2,000 Snopes claims and the dataset's training pictures. The posts are test tweets, and test photos with
their texts. `--without-words` is a file of the digests of those photos that have none, and is written if it is missing.
"""

import argparse
import gzip
import json
import random
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from transformers import pipeline

from dataset_scripts.storage import read_dataset
from fake_news_detection import Memory

from .timing import timed

STORED_CLAIMS = 2000
POSTS_PER_TURN = 128

Post = dict[str, Any]


def report(name: str, posts: list[Post], warm_up: list[Post], folder: Path) -> None:
    """Each post is timed once, since a memory remembers what it has read. `warm_up` loads every model.

    The two take turns, so that a machine whose speed drifts slows both alike.
    """
    detect = pipeline("fake-news-detection")
    detect(warm_up, memory=folder)
    alone = both = 0.0
    for start in range(0, len(posts), POSTS_PER_TURN):
        step = posts[start : start + POSTS_PER_TURN]
        alone += 1000 * timed(partial(detect, step))[0] / len(posts)
        both += 1000 * timed(partial(detect, step, memory=folder))[0] / len(posts)
    print(f"| {name} | {len(posts)} | {alone:.1f} | {both:.1f} | {both / alone:.2f}x |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--claims", type=Path, required=True)
    parser.add_argument("--tweets", required=True)
    parser.add_argument("--dataset", required=True)
    parser.add_argument("--without-words", type=Path, default=Path("without-words.txt"))
    args = parser.parse_args()

    with gzip.open(args.claims / "checkthat" / "claims.jsonl.gz") as file:
        claims = random.Random(0).sample([json.loads(line) for line in file], STORED_CLAIMS)
    corpus = read_dataset(args.dataset)
    stored, new = ({row.picture: row for row in corpus.split(name) if row.picture} for name in ("train", "test"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "memory")
        memory = Memory(folder)
        memory.add({"id": one["id"], "text": one["claim"], "title": one["title"], "label": "fake"} for one in claims)
        warm_up: list[Post] = [{"text": f"They say: {one['claim']} Is that so"} for one in claims[:8]]
        print("| posts | n | ms a post | with the memory | ratio |\n|---|---|---|---|---|")
        report("tweets", [{"text": row.text} for row in read_dataset(args.tweets).split("test")], warm_up, folder)

        memory.add({"image": picture, "label": "fake"} for picture in stored)
        warm_up += [{"image": picture.source} for picture in list(stored)[:16]]
        photos = {picture.digest: {"text": row.text, "image": picture.source} for picture, row in new.items()}
        if not args.without_words.exists():
            results = pipeline("fake-news-detection", memory=memory)(list(photos.values()))
            digests = [digest for digest, result in zip(photos, results, strict=True) if "image_text" not in result]
            args.without_words.write_text("\n".join(digests))
        report(
            "photos with no words",
            [photos[digest] for digest in args.without_words.read_text().split()],
            warm_up,
            folder,
        )
        report("all photos", list(photos.values()), warm_up, folder)


if __name__ == "__main__":
    main()
