"""How often the memory is sure of forgeries and of plain copies, and finds a picture in a collage.

    python -m benchmarks.pictures.changes --dataset data/mediaeval --claims data/claims [--split train]

Each original is stored as real. Each post is resized and recompressed, as an upload is. Thresholds were set with
`--split train`.
"""

import argparse
import random
import tempfile
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from dataset_scripts.storage import read_dataset
from fake_news_detection import Memory

from ..fact_checks import read_lines
from .forging import FORGERIES, collage, plain_copy, toned_copy


def distinct_photos(dataset: str, split: str, count: int) -> list[Image.Image]:
    corpus = read_dataset(dataset)  # Its pictures last as long as it does.
    pictures = list(dict.fromkeys(row.picture for row in corpus.split(split) if row.picture))
    random.Random(0).shuffle(pictures)
    return [picture.decode(at_least=800) for picture in pictures[:count]]


def report(name: str, memory: Memory, images: Sequence[Image.Image]) -> None:
    """The image at each place comes from the verdict with that number as its id."""
    cited = sure = 0
    for number, image in enumerate(images):
        evidence = memory.match(image=image)
        cited += any(entry["id"] == str(number) for entry in evidence)
        sure += any(entry["relation"] == "copy" for entry in evidence)
    print(f"| {name} | {len(images)} | {cited / len(images):.3f} | {sure / len(images):.3f} |", flush=True)


def memory_of(originals: Sequence[Image.Image], folder: Path) -> Memory:
    memory = Memory(tempfile.mkdtemp(dir=folder))
    memory.add({"id": number, "image": image, "label": "real"} for number, image in enumerate(originals))
    return memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", required=True)
    parser.add_argument("--claims", type=Path, required=True)
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--pictures", type=int, default=103)
    args = parser.parse_args()

    rng = random.Random(0)
    photos = distinct_photos(args.dataset, args.split, args.pictures)
    strangers = distinct_photos(args.dataset, "test" if args.split == "train" else "train", 100)
    claims = [line["claim"] for line in read_lines(args.claims, "checkthat/claims") if 50 < len(line["claim"]) < 110]
    print("| posts | n | original cited | sure |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        of_photos = memory_of(photos, Path(folder))
        report("plain copies", of_photos, [plain_copy(photo, rng) for photo in photos])
        report("copies in another tone", of_photos, [toned_copy(photo, rng) for photo in photos])
        report("collages", of_photos, [collage(photo, strangers, rng) for photo in photos])
        for forge in FORGERIES:
            pairs = [forge(photo, rng.choice(strangers), rng.choice(claims), rng) for photo in photos]
            originals = [original for original, _ in pairs]
            memory = of_photos if originals[0] is photos[0] else memory_of(originals, Path(folder))
            report(forge.__name__.replace("_", " "), memory, [plain_copy(forged, rng) for _, forged in pairs])
            if memory is not of_photos:
                report("plain copies of its originals", memory, [plain_copy(image, rng) for image in originals])


if __name__ == "__main__":
    main()
