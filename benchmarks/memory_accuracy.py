"""What the memory catches and what it wrongly matches, beside PDQ, after one verdict for each picture of a split.

    python -m benchmarks.memory_accuracy --model runs/mrd --dataset data/mediaeval --others data/pheme data/weibo

Thresholds were set with `--split train`, which leaves the held-out kinds of edit alone.
"""

import argparse
import random
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pdqhash
from PIL import Image

from dataset_scripts.corpus import Row
from dataset_scripts.storage import read_dataset
from fake_news_detection import Memory
from fake_news_detection.checkpoints import load_pipeline
from fake_news_memory.posts import WrittenPost
from modeling_shared.posts.post import LABELS, Post

from .reposts import HELD_OUT_EDITS, TUNED_EDITS, repost

OTHER_POSTS = 1000


def cited(memory: Memory, posts: Sequence[Post]) -> list[set[str]]:
    found = memory.look_up([WrittenPost.of(post.text, post.picture) for post in posts])
    return [{match.verdict["id"] for match in one.evidence()} for one in found]


def pdq_distances(images: Sequence[Image.Image], known: np.ndarray) -> np.ndarray:
    """(images, known): the bits that differ, at the best of PDQ's eight turns and mirrorings."""
    hashes = np.array([pdqhash.compute_dihedral(np.array(image))[0] for image in images], dtype=np.int8)
    return np.stack([(turns[:, None] != known).sum(2).min(0) for turns in hashes])


def report_posts(name: str, results: list[dict[str, Any]], rows: list[Row], originals: dict[Any, Row]) -> None:
    right = np.mean([result["label"] == LABELS[row.label] for result, row in zip(results, rows, strict=True)])
    ids = [{one["id"] for one in result["evidence"]} for result in results]
    found = np.mean([originals[row.picture].id in some for some, row in zip(ids, rows, strict=True)])
    unsure = np.mean([result["unsure"] for result in results])
    print(f"{name}: n = {len(rows):,}, right {right:.3f}, original cited {found:.3f}, unsure {unsure:.3f}")
    pairs = zip(results, rows, strict=True)
    sure = [
        result["label"] == LABELS[row.label] for result, row in pairs if result["evidence"] and not result["unsure"]
    ]
    print(f"{name}: of {len(sure):,} sure results from the memory, {sum(sure):,} are right")


def report_false_matches(name: str, memory: Memory, posts: Sequence[Post]) -> float:
    matched = sum(map(bool, cited(memory, posts)))
    print(f"unrelated, {name}: {matched} of {len(posts):,} have evidence")
    return matched / len(posts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--dataset", required=True)
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--others", nargs="*", default=[], help="datasets on other subjects")
    args = parser.parse_args()

    rng, corpus = random.Random(0), read_dataset(args.dataset)
    rows = [row for row in corpus.split(args.split) if row.picture]
    rng.shuffle(rows)
    originals = {row.picture: row for row in rows}
    rest = [row for row in rows if row is not originals[row.picture]]
    edits = TUNED_EDITS + HELD_OUT_EDITS * (args.split == "test")
    images = {picture: picture.decode() for picture in originals if picture}
    edited = {edit: {picture: repost(image, edit, rng) for picture, image in images.items()} for edit in edits}

    with tempfile.TemporaryDirectory() as folder:
        memory, detect = Memory(Path(folder, "main")), load_pipeline(args.model)
        memory.add({"id": r.id, "text": r.text, "image": r.picture, "label": r.label} for r in originals.values())
        posts = [{"text": row.text, "image": row.picture} for row in rest]
        report_posts("the model alone", detect(posts), rest, originals)
        report_posts("with the memory", detect(posts, memory=memory), rest, originals)
        changed = [{**post, "image": edited[rng.choice(edits)][post["image"]]} for post in posts]  # type: ignore[index]
        report_posts("pictures edited", detect(changed, memory=memory), rest, originals)

        events = {row.event for row in rows}
        strangers = [row for row in corpus.rows if row.event not in events]
        others = [read_dataset(name) for name in args.others]
        for name, some in {
            "other events": strangers,
            **{n: o.rows for n, o in zip(args.others, others, strict=True)},
        }.items():
            sample = rng.sample(some, min(OTHER_POSTS, len(some)))
            report_false_matches(name, memory, [row.post() for row in sample])
        distinct = dict.fromkeys(row.picture for some in [strangers, *(o.rows for o in others)] for row in some)
        unrelated = [picture.decode() for picture in distinct if picture]
        unrelated += [repost(image, rng.choice(edits), rng) for image in unrelated]
        rate = report_false_matches("pictures, half edited", memory, [Post.of("", image) for image in unrelated])

        known = np.array([pdqhash.compute(np.array(image))[0] for image in images.values()], dtype=np.int8)
        nearest_stranger = np.sort(pdq_distances(unrelated, known).min(1))
        limits = [nearest_stranger[int(share * len(unrelated))] for share in (rate, 0.01)]
        print(
            f"| missed, of {len(images)} | ours | PDQ, as few false ({limits[0]} bits) | PDQ, 1% false ({limits[1]}) |"
        )
        for edit, pictures in edited.items():
            found = cited(memory, [Post.of("", image) for image in pictures.values()])
            missed = sum(row.id not in some for row, some in zip(originals.values(), found, strict=True))
            distances = pdq_distances(list(pictures.values()), known).diagonal()
            print("", edit.__name__, missed, *((distances >= limit).sum() for limit in limits), "", sep=" | ")


if __name__ == "__main__":
    main()
