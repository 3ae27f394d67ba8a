"""Train the checkpoint that ships in the package, and write it there with its card.

    python -m scripts.bundle --data data --public PATH

`--data` holds the prepared benchmarks, and `--public` the folders posts/ and claims/ (docs/benchmarks.md). It is one
run of `fake-news train --hold_out datasets`, so each set is scored by a model that never saw it, and those scores
choose the wording's share, the calibration and the threshold.
"""

import argparse
import shutil
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from safetensors.torch import save_file

from benchmarks.public_sets import PUBLIC_SETS, read_public_set, without_shortcuts
from dataset_scripts.copies import copy_units
from dataset_scripts.corpus import Corpus, Row
from dataset_scripts.prepare import prepare
from dataset_scripts.storage import read_dataset
from fake_news_cli.main import main as fake_news
from fake_news_detection.checkpoints import BUNDLED_FOLDER, load_model, read_metrics
from fake_news_detection.publishing.saving import save_checkpoint
from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.posts.post import LABELS
from modeling_shared.saving.atomic_files import atomic_file
from modeling_shared.saving.checkpoint_files import CARD_FILE, METRICS_FILE

# Not PHEME, whose "fake" means unverified: with it, every other set is ranked worse. Weibo21 stays unseen.
BENCHMARKS = ("mediaeval", "weibo", "gossipcop")
WRITTEN_CREDIT = "Invented hoaxes and ordinary posts, written and labelled by a language model for this project."
MOST_OF_A_LABEL = 1500
MOST_COPIES = 4
# The network often meets a post without its picture, so that the lack of one tells it nothing.
# A second epoch gains nothing on the sets that are left out.
SETTINGS = ["--hold_out", "datasets", "--modality_dropout", "0.3", "--epochs", "1", "--batch_size", "128"]
# The limit that validation gives lets any language pass, since Chinese is one of the things left out.
MOST_UNKNOWN_WORDS = 0.3
SHIPPED = ("config.json", "processor_config.json", METRICS_FILE)


def training_sets(data: Path, public: Path) -> Iterator[tuple[str, Corpus]]:
    for name in PUBLIC_SETS:
        yield name, read_public_set(public, name)
    for name in BENCHMARKS:
        yield name, read_dataset(data / name)
    written = Corpus(about={"credit": WRITTEN_CREDIT})
    for label, name in enumerate(LABELS):
        texts = (Path(__file__).with_name("written_posts") / f"{name}.txt").read_text(encoding="utf-8").splitlines()
        written.rows += [Row(f"{name}-{i}", without_shortcuts(text), label=label) for i, text in enumerate(texts)]
    yield "model-written", written


def even_sample(rows: list[Row]) -> list[Row]:
    """As many fakes as real posts, so that a set's style says nothing of the label; and few copies of any one."""
    rows = sorted(rows, key=lambda row: zlib.crc32(row.post().text.encode()))
    copies_seen: Counter[int] = Counter()
    by_label: list[list[Row]] = [[] for _ in LABELS]
    for row, unit in zip(rows, copy_units(rows).tolist(), strict=True):
        copies_seen[unit] += 1
        if copies_seen[unit] <= (MOST_COPIES if row.picture else 1):
            by_label[row.label].append(replace(row, split="train", columns={}))
    size = min(MOST_OF_A_LABEL, *map(len, by_label))
    return [row for of_label in by_label for row in of_label[:size]]


def write_sets(data: Path, public: Path, folder: Path) -> list[str]:
    """Store each set's sample, with a benchmark's whole test split. Returns their folders."""
    folders = []
    for name, corpus in training_sets(data, public):
        rows = even_sample([row for row in corpus.rows if row.split != "test"]) + corpus.split("test")
        prepare(Corpus(rows, about={"source": name, "credit": corpus.about["credit"]}), folder / name, test_size=0)
        folders.append(str(folder / name))
    return folders


def write_bundle(model: DetectorModel, metrics: dict[str, Any]) -> None:
    """Put the checkpoint into the package, with its weights in fp16, and its card into model_cards."""
    with tempfile.TemporaryDirectory() as scratch:
        staged = Path(scratch, "bundled")
        save_checkpoint(model, staged, metrics)
        BUNDLED_FOLDER.mkdir(exist_ok=True)
        for name in SHIPPED:  # Not the code, which the package has.
            shutil.copyfile(staged / name, BUNDLED_FOLDER / name)
        shutil.copyfile(staged / CARD_FILE, BUNDLED_FOLDER.parents[1] / "model_cards" / "bundled.md")
    state = model.trained_state()
    halves = {key: tensor.half() if tensor.is_floating_point() else tensor for key, tensor in state.items()}
    with atomic_file(BUNDLED_FOLDER / "model.safetensors") as staged:
        save_file(halves, staged, {"format": "pt"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--public", type=Path, required=True)
    parser.add_argument("--runs", type=Path, default=Path("runs/bundle"), help="a finished run in it is reused")
    args = parser.parse_args()

    run = args.runs / "model"
    if not (run / METRICS_FILE).exists():
        folders = write_sets(args.data, args.public, args.runs / "data")
        if fake_news(["train", "--dataset", *folders, "--output_dir", str(run), *SETTINGS]):
            raise SystemExit(1)
    model = load_model(str(run))
    model.config.unfamiliar_above["words"] = [MOST_UNKNOWN_WORDS] * len(LABELS)
    write_bundle(model, read_metrics(str(run)))


if __name__ == "__main__":
    main()
