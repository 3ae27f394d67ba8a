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
from fake_news_detection.evaluation.predictions import measure_rows
from fake_news_detection.publishing.saving import save_checkpoint
from fake_news_detection.stored_features import stored_features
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


def trained(folder: Path, datasets: list[Path]) -> Any:
    command = ["train", "--dataset", *map(str, datasets), "--output_dir", str(folder), *SETTINGS]
    if not (folder / METRICS_FILE).exists() and fake_news(command):
        raise SystemExit(1)
    return load_model(str(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--runs", type=Path, default=Path("runs/bundle"))
    args = parser.parse_args()

    model = trained(args.runs / "all", [args.data / name for name in BENCHMARKS])
    metrics: dict[str, Any] = read_metrics(str(args.runs / "all")) | {"left_out": {}}
    for left_out, scored in LEFT_OUT.items():
        other = trained(
            args.runs / f"without-{left_out}", [args.data / name for name in BENCHMARKS if name != left_out]
        )
        for name in scored:
            corpus = read_dataset(args.data / name)
            metrics["left_out"][name] = measure_rows(*stored_features(other, corpus.split("test"), "test"))

    with tempfile.TemporaryDirectory() as scratch:
        save_checkpoint(model, staged := Path(scratch, "bundled"), metrics)
        BUNDLED_FOLDER.mkdir(exist_ok=True)
        for name in SHIPPED:  # Not the code, which the package has.
            shutil.copyfile(staged / name, BUNDLED_FOLDER / name)
        shutil.copyfile(staged / CARD_FILE, BUNDLED_FOLDER.parents[1] / "model_cards" / "bundled.md")
    halves = {key: one.half() if one.is_floating_point() else one for key, one in model.trained_state().items()}
    with atomic_file(BUNDLED_FOLDER / "model.safetensors") as staged:
        save_file(halves, staged, {"format": "pt"})


if __name__ == "__main__":
    main()
