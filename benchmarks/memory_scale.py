"""A look-up, an added verdict and opening, in a memory of many verdicts that each have their own picture and text.

    python -m benchmarks.memory_scale --dataset data/mediaeval [--verdicts 100000]

The dataset's training pictures and a text for each are added as usual. The rest repeat their thumbnails and texts
under noisy vectors, near enough to be retrieved, so that every look-up verifies as many candidates as it ever can.
"""

import argparse
import random
import tempfile
from dataclasses import replace

import numpy as np
import torch
from torch.nn.functional import normalize

from dataset_scripts.storage import read_dataset
from fake_news_memory.descriptors import as_bytes
from fake_news_memory.memory import Memory
from fake_news_memory.store.database import StoredPicture
from fake_news_memory.store.verdicts import Verdict
from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post import Post

from .reposts import TUNED_EDITS, repost
from .timing import peak_gigabytes, timed


def fill(memory: Memory, posts: list[Post], count: int, rng: random.Random) -> None:
    pictures = list(memory.descriptors.pictures([p.picture for p in posts if p.picture], to_look_up=False).values())
    stored = [picture.stored() for picture in pictures]  # type: ignore[union-attr]
    texts = memory.descriptors.texts(post.text for post in posts)
    model = Verdict.of({"text": "filler", "label": "real"})

    def near(vector: torch.Tensor) -> bytes:
        return as_bytes(normalize(vector + 0.8 * normalize(torch.randn_like(vector), dim=0), dim=0))

    with memory.store.transaction(writing=True):
        for number in range(count):
            text, own, other = rng.choice(posts).text, rng.choice(stored), rng.choice(pictures)
            post = Post(f"{text} {number}", Picture(f"filler-{number}", b""))
            regions = [(near(other.vectors[-1]), box, corners) for _, box, corners in own.regions]  # type: ignore[union-attr]
            picture = {post.key("image"): StoredPicture(own.thumbnail, regions)}
            verdict = replace(model, id=f"filler-{number}", post=post)
            memory.store.write([verdict], picture, {post.key("text"): near(texts[text])})


def look_up_seconds(memory: Memory, post: Post) -> float:
    """Beyond encoding: from the post's descriptors to its matches."""
    (picture,) = memory.descriptors.pictures([post.picture], to_look_up=True).values()  # type: ignore[list-item]
    vector, search = memory.descriptors.texts([post.text])[post.text], memory.search
    return timed(lambda: search.matches(post, search.pictures_like(picture), search.claims_like(post.text, vector)))[0]  # type: ignore[arg-type]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", required=True)
    parser.add_argument("--verdicts", type=int, default=100_000)
    args = parser.parse_args()

    rng, corpus = random.Random(0), read_dataset(args.dataset)
    known, new = (
        list({row.picture: row.post() for row in corpus.split(name) if row.picture and row.post().text}.values())
        for name in ("train", "test")
    )
    reposts = [
        Post.of(p.text, repost(p.picture.decode(), rng.choice(TUNED_EDITS), rng)) for p in known[:100] if p.picture
    ]
    with tempfile.TemporaryDirectory() as folder:
        memory = Memory(folder)
        memory.match(known[0].text, known[0].picture)
        seconds = timed(lambda: memory.add({"text": p.text, "image": p.picture, "label": "fake"} for p in known))[0]
        print(f"adding {len(known)} verdicts: {1000 * seconds / len(known):.0f} ms each, encoding included")
        fill(memory, known, args.verdicts - len(memory), rng)
        print(f"{len(memory):,} verdicts, {memory.store.file.stat().st_size / 1e9:.2f} GB on disk")
        print(f"the first look-up, which reads the index: {look_up_seconds(memory, new[0]):.1f} s")
        for name, posts in {"a new post": new, "an edited repost": reposts}.items():
            times = np.percentile([1000 * look_up_seconds(memory, post) for post in posts], [50, 95])
            whole = np.median([1000 * timed(lambda p=p: memory.match(p.text, p.picture))[0] for p in posts[:30]])  # type: ignore[misc]
            print(f"{name}: {times[0]:.1f} ms (95th percentile {times[1]:.1f}); with encoding {whole:.0f} ms")
        seconds = timed(lambda: memory.add({"text": new[1].text, "image": new[1].picture, "label": "fake"}))[0]
        after = look_up_seconds(memory, new[1])
        print(f"adding one: {1000 * seconds:.0f} ms with encoding; the next look-up {1000 * after:.1f} ms")
    print(f"peak {peak_gigabytes():.1f} GB")


if __name__ == "__main__":
    main()
