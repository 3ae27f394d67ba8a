"""A look-up, an added verdict and opening, in a memory of many verdicts that each have their own picture and text.

    python -m benchmarks.memory_scale --dataset data/mediaeval --claims data/claims [--verdicts 100000]

The dataset's training pictures and a text for each are added as usual. Each other verdict has one of their thumbnails,
and a text and title spliced from two Snopes checks, so that its words are as common as real ones. Its vectors are noisy
copies of the real ones, near enough to be retrieved: every look-up verifies as many pictures as it ever can.
"""

import argparse
import random
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from dataset_scripts.storage import read_dataset
from fake_news_memory.claims.indexing import index_entries
from fake_news_memory.memory import Memory
from fake_news_memory.pictures.describing import DescribedPicture
from fake_news_memory.posts import WrittenPost
from fake_news_memory.store.pictures import StoredPicture
from fake_news_memory.store.schema import claim_digest
from fake_news_memory.store.vectors import as_bytes
from fake_news_memory.store.verdict_store import Descriptions
from fake_news_memory.store.verdicts import Verdict
from modeling_shared.posts.pictures import Picture

from .fact_checks import Line, read_lines
from .reposts import TUNED_EDITS, repost
from .timing import peak_gigabytes, timed


def near(vector: Tensor) -> Tensor:
    return normalize(vector + 0.8 * normalize(torch.randn_like(vector), dim=0), dim=0)


def spliced(first: str, second: str) -> str:
    return " ".join(first.split()[: len(first.split()) // 2] + second.split()[len(second.split()) // 2 :])


def fill(memory: Memory, posts: list[WrittenPost], checks: list[Line], count: int, rng: random.Random) -> None:
    described = memory.encoders.describe((picture for post in posts for picture in post.pictures), to_look_up=False)
    pictures = [picture for picture in described.values() if isinstance(picture, DescribedPicture)]
    stored = [picture.stored() for picture in pictures]
    vectors = list(memory.encoders.embed_texts(post.text for post in posts).values())
    model = Verdict.of({"text": "filler", "label": "real"})

    with memory.store.db.transaction(writing=True):
        for number in range(count):
            first, second = rng.sample(checks, 2)
            text, title = (spliced(first[key], second[key]) for key in ("claim", "title"))
            (entry,) = index_entries([(text, title, None)], lambda parts: {p: near(rng.choice(vectors)) for p in parts})
            own = rng.choice(stored)
            vector = rng.choice(pictures).vectors[-1]
            regions = [(as_bytes(near(vector)), *region[1:]) for region in own.regions]
            picture = StoredPicture(own.thumbnail, regions, own.words._replace(claim=""))
            id = f"filler-{number}"
            verdict = replace(model, id=id, post=WrittenPost(text, (Picture(id, b""),)), title=title)
            descriptions = Descriptions({id: picture}, {claim_digest(text, title, None): entry})
            memory.store.write([verdict], descriptions, False, "benchmark")


def look_up_seconds(memory: Memory, post: WrittenPost) -> float:
    """Beyond encoding and judging: from the post's vectors to its evidence."""
    encoded = memory.searcher.encode([post], is_screened=False)
    return timed(lambda: memory.searcher.find([post], encoded)[0].evidence())[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", required=True)
    parser.add_argument("--claims", type=Path, required=True)
    parser.add_argument("--verdicts", type=int, default=100_000)
    parser.add_argument("--memory", type=Path, help="keep the memory here for later runs")
    args = parser.parse_args()

    rng = random.Random(0)
    corpus = read_dataset(args.dataset)
    known, new = (
        list({row.picture: WrittenPost.of(row.text, row.picture) for row in corpus.split(name) if row.picture}.values())
        for name in ("train", "test")
    )
    reposts = [
        WrittenPost.of(post.text, repost(post.pictures[0].decode(), rng.choice(TUNED_EDITS), rng))
        for post in known[:100]
    ]
    with tempfile.TemporaryDirectory() as folder:
        memory = Memory(args.memory or folder)
        memory.add({"text": post.text, "image": post.pictures, "label": "fake"} for post in known)
        if len(memory) < args.verdicts:
            fill(memory, known, read_lines(args.claims, "checkthat/claims"), args.verdicts - len(memory), rng)
        print(f"{len(memory):,} verdicts, {memory.store.db.file.stat().st_size / 1e9:.2f} GB on disk")
        print(f"the first look-up, which reads the index: {look_up_seconds(memory, new[0]):.1f} s")
        texts = [WrittenPost(post.text) for post in new]
        for name, posts in {"a new text": texts, "a new text and picture": new, "an edited repost": reposts}.items():
            median, slow = np.percentile([1000 * look_up_seconds(memory, post) for post in posts], [50, 95])
            print(f"{name}: {median:.1f} ms (95th percentile {slow:.1f})")
        seconds, ids = timed(lambda: memory.add({"text": new[1].text, "image": new[1].pictures, "label": "fake"}))
        after = look_up_seconds(memory, new[1])
        print(f"adding one: {1000 * seconds:.0f} ms with encoding; the next look-up {1000 * after:.1f} ms")
        print(f"removing it: {1000 * timed(lambda: memory.remove(*ids))[0]:.0f} ms")
    print(f"peak {peak_gigabytes():.1f} GB")


if __name__ == "__main__":
    main()
