"""Train the checkpoint that ships in the package, and write it there with its card.

    python scripts/bundle.py --data data --runs runs/bundle

`--data` holds the prepared benchmarks, with their imported rationales (docs/benchmarks.md). Finished runs are reused.
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from typing import Any

from safetensors.torch import save_file

from dataset_scripts.storage import read_dataset
from fake_news_cli.main import main as fake_news
from fake_news_detection.checkpoints import BUNDLED_FOLDER, load_model, read_metrics
from fake_news_detection.evaluation.metrics import Metrics
from fake_news_detection.evaluation.predictions import measure_rows
from fake_news_detection.publishing.saving import save_checkpoint
from fake_news_detection.stored_features import stored_features
from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.saving.atomic_files import atomic_file
from modeling_shared.saving.checkpoint_files import CARD_FILE, METRICS_FILE

# Weibo21 is for research only: it is never trained on, and is scored where Weibo, which it overlaps, is left out.
BENCHMARKS = ("mediaeval", "pheme", "weibo", "gossipcop")
LEFT_OUT = {"gossipcop": ["gossipcop"], "weibo": ["weibo", "weibo21"], "pheme": ["pheme"]}
# The network often meets a post without its picture, so that the lack of one tells it nothing.
SETTINGS = ["--modality_dropout", "0.3", "--patience", "2", "--batch_size", "128"]
# It will mostly meet feeds unlike its benchmarks, so it is warier of calling a post real.
SETTINGS += ["--familiar_share", "0.9"]
SHIPPED = ("config.json", "processor_config.json", METRICS_FILE)


def trained(folder: Path, datasets: list[Path]) -> DetectorModel:
    """The model in `folder`, which is first trained if no run has finished there."""
    if not (folder / METRICS_FILE).exists():
        exit_code = fake_news(["train", "--dataset", *map(str, datasets), "--output_dir", str(folder), *SETTINGS])
        if exit_code:
            raise SystemExit(1)
    return load_model(str(folder))


def score_left_out(data: Path, runs: Path) -> dict[str, Metrics]:
    """The test scores of benchmarks, each from a model that was trained without it."""
    scores = {}
    for left_out, scored in LEFT_OUT.items():
        others = [data / name for name in BENCHMARKS if name != left_out]
        model = trained(runs / f"without-{left_out}", others)
        for name in scored:
            corpus = read_dataset(data / name)
            store, rows = stored_features(model, corpus.split("test"), "test")
            scores[name] = measure_rows(store, rows)
    return scores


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
    parser.add_argument("--runs", type=Path, default=Path("runs/bundle"))
    args = parser.parse_args()

    model = trained(args.runs / "all", [args.data / name for name in BENCHMARKS])
    metrics = read_metrics(str(args.runs / "all"))
    metrics["left_out"] = score_left_out(args.data, args.runs)
    write_bundle(model, metrics)


if __name__ == "__main__":
    main()
