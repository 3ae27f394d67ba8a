"""How well the words in pictures are read, and what they add to the memory and to the model.

    python -m benchmarks.pictures.words --memes data/memes --claims data/claims --dataset data/mediaeval

`--memes` holds pictures, and memes.jsonl with each one's "image" and people's transcription as "text".
"""

import argparse
import json
import random
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import regex
from sklearn.metrics import roc_auc_score

from dataset_scripts.copies import copy_weights
from dataset_scripts.corpus import Corpus
from dataset_scripts.storage import read_dataset
from fake_news_detection import Memory
from fake_news_detection.experiments.results import mean_and_spread
from fake_news_detection.experiments.runs import Runs
from fake_news_memory.pictures.describing import THUMBNAIL_SIDE
from fake_news_memory.pictures.lines import all_words
from fake_news_memory.pictures.ocr import WordReader
from fake_news_memory.pictures.regions import within
from modeling_shared.posts.pictures import Picture

from ..fact_checks import read_lines
from ..reposts import screenshot
from ..timing import timed
from .changes import distinct_photos
from .forging import plain_copy, with_banner, with_caption

TUNED_MEMES = 25  # The first, by which the reader's sizes were chosen.
STORED_CLAIMS = 2000


def words_in(picture: Picture | None, reader: WordReader) -> str:
    if picture is None:
        return ""
    thumbnail = within(picture.decode(at_least=THUMBNAIL_SIDE), THUMBNAIL_SIDE)
    return all_words(reader.read(picture, thumbnail).lines)


def report_memes(folder: Path) -> None:
    memes = [json.loads(line) for line in (folder / "memes.jsonl").read_text().splitlines()][TUNED_MEMES:]
    reader = WordReader()
    seconds, read = timed(lambda: [words_in(Picture.of(folder / meme["image"]), reader) for meme in memes])
    written, seen = (
        [Counter(regex.findall(r"\w+", text.lower())) for text in texts]
        for texts in ([meme["text"] for meme in memes], read)
    )
    found = sum((ours & theirs).total() for ours, theirs in zip(seen, written, strict=True))
    share = found / sum(words.total() for words in written)
    print(f"{len(memes)} memes: {share:.3f} of their words are read, in {seconds / len(memes):.2f} s each")


def report_drawn_claims(claims: Path, dataset: str) -> None:
    rng = random.Random(0)
    checks = rng.sample(
        [line for line in read_lines(claims, "checkthat/claims") if len(line["claim"]) < 150], STORED_CLAIMS
    )
    photos = distinct_photos(dataset, "test", 100)
    with tempfile.TemporaryDirectory() as folder:
        memory = Memory(folder)
        memory.add({"id": check["id"], "text": check["claim"], "label": "fake"} for check in checks)
        cited = []
        for photo, check in zip(photos, checks, strict=False):
            drawn = plain_copy(rng.choice([with_banner, with_caption])(photo, check["claim"]), rng)
            cited.append(any(entry["id"] == str(check["id"]) for entry in memory.match(image=drawn)))
        falsely_cited = [bool(memory.match(image=photo)) for photo in photos]
    print(f"{len(photos)} claims drawn on photos: {np.mean(cited):.3f} cite their verdict among {len(checks):,}")
    print(f"the same photos as they were: {np.mean(falsely_cited):.3f} cite any")


def report_screenshots(claims: Path) -> None:
    """Screenshots from one template, each of another claim. Half of them are stored, with no text."""
    rng = random.Random(1)
    texts = list(
        dict.fromkeys(line["claim"] for line in read_lines(claims, "averitec_dev") if len(line["claim"]) < 200)
    )
    rng.shuffle(texts)
    stored, others = dict(enumerate(texts[:100])), texts[100:200]
    with tempfile.TemporaryDirectory() as folder:
        shots, plain = Memory(Path(folder, "shots")), Memory(Path(folder, "plain"))
        shots.add({"id": id, "image": screenshot(None, rng, text), "label": "fake"} for id, text in stored.items())
        plain.add({"id": id, "text": text, "label": "fake"} for id, text in stored.items())
        cited = [any(entry["id"] == str(id) for entry in shots.match(text)) for id, text in stored.items()]
        evidence = [shots.match(image=screenshot(None, rng, text)) for text in others]
        as_texts = [bool(plain.match(text)) for text in others]
    print(f"{len(stored)} claims stored as screenshots: {np.mean(cited):.3f} are cited by their text")
    for kind in ("image", "image_text"):
        share = np.mean([any(entry["match"] == kind for entry in entries) for entries in evidence])
        print(f"{len(others)} other claims in the same template: {share:.3f} cite any by {kind}")
    print(f"with both sides as plain text, {np.mean(as_texts):.3f} do")


def report_model(dataset: str, seeds: list[int]) -> None:
    """LLM-MRD's grouped AUC, as in `experiments --tables grouped`, with each picture's words after its post's."""
    corpus = read_dataset(dataset)
    reader = WordReader()
    words = {picture: words_in(picture, reader) for picture in {row.picture for row in corpus.rows}}
    with_words = Corpus([replace(row, text=f"{row.text} {words[row.picture]}") for row in corpus.rows])
    print(f"{sum(map(bool, words.values()))} of {len(words)} pictures have words")
    with tempfile.TemporaryDirectory() as folder:
        plain, worded = (Runs(one, {"dataset": [], "output_dir": ""}, Path(folder)) for one in (corpus, with_words))
        worded.groups = plain.groups
        labels = [row.label for row in plain.development]
        weights = copy_weights(plain.development)
        for name, runs in {"without them": plain, "with them": worded}.items():
            margins = [runs.cross_validated(seed, model="llm-mrd")["default"] for seed in seeds]
            aucs = [roc_auc_score(labels, one, sample_weight=weights) for one in margins]
            print(f"grouped AUC {name}: {mean_and_spread(aucs)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", required=True)
    parser.add_argument("--memes", type=Path)
    parser.add_argument("--claims", type=Path)
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2], help="for the model; none skips it")
    args = parser.parse_args()
    if args.memes:
        report_memes(args.memes)
    if args.claims:
        report_drawn_claims(args.claims, args.dataset)
        report_screenshots(args.claims)
    if args.seeds:
        report_model(args.dataset, args.seeds)


if __name__ == "__main__":
    main()
