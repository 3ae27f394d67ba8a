"""Time cheaper picture encoders than `compact`'s, and score a linear probe on the features of each.

    python -m benchmarks.towers.compare --dataset data/mediaeval --more-pictures data/memes [--openvino]

The score is grouped AUC outside the test split, with the text's features beside the picture's. Calibration and
distillation see half of the dataset's groups of pictures, without labels, so the other half is also scored alone.
`--openvino` needs `pip install openvino nncf`.
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity

from dataset_scripts.copies import Copies, copy_weights
from dataset_scripts.corpus import Row
from dataset_scripts.splits import grouped_folds
from dataset_scripts.storage import read_dataset
from fake_news_detection.checkpoints import load_model
from fake_news_detection.experiments.baselines import FOLDS, out_of_fold, probe_inputs
from fake_news_detection.experiments.results import mean_and_spread
from fake_news_detection.stored_features import stored_features
from fake_news_detection.training.rows.sampling import few_copies
from modeling_shared.encoders.fast_kernels import fast_kernels
from modeling_shared.encoders.processing_post import PostProcessor
from modeling_shared.encoders.siglip_tower import run_siglip_tower
from modeling_shared.posts.pictures import Picture

from ..timing import timed
from .distilling import SmallTower, augmented, distil
from .quantizing import Encode, export, with_onnx_runtime, with_openvino

SEEDS = range(5)
STRENGTH = 0.001
CALIBRATION_PICTURES = 96
SETTLED_SHARES = (0.1, 0.25, 0.5)


class Tower(nn.Module):
    """SigLIP's pooled embedding, beside the mean of its patches."""

    def __init__(self, tower: nn.Module) -> None:
        super().__init__()
        self.tower = tower

    def forward(self, pixels: Tensor) -> Tensor:
        tokens = run_siglip_tower(self.tower, pixels)
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1)


class Probe:
    def __init__(self, rows: list[Row], texts: np.ndarray) -> None:
        self.rows = rows
        self.texts = texts
        groups = Copies(rows).groups
        self.folds = [grouped_folds(rows, groups, FOLDS, seed) for seed in SEEDS]
        self.is_unseen = np.random.default_rng(0).random(groups.max() + 1)[groups] < 0.5

    def margins(self, *pictures: np.ndarray) -> np.ndarray:
        """(seeds, rows)"""
        inputs = np.hstack([self.texts, *pictures])
        return np.stack([out_of_fold(self.rows, folds, inputs, STRENGTH) for folds in self.folds])

    def scores(self, margins: np.ndarray) -> str:
        labels = [row.label for row in self.rows]
        weights = copy_weights(self.rows)
        cells = []
        for counted in (weights, weights * self.is_unseen):
            cells.append(mean_and_spread([roc_auc_score(labels, own, sample_weight=counted) for own in margins]))
        return " | ".join(cells)


def pixels_of(images: Sequence[Image.Image], processor: PostProcessor) -> Tensor:
    return torch.stack([processor.pixel_values("image", image) for image in images])


@torch.no_grad()
def on_the_fast_path(encoder: nn.Module, pixels: Tensor) -> Tensor:
    with fast_kernels(pixels.device):
        return torch.cat([encoder(batch) for batch in pixels.split(16)])


def candidates(
    tower: Tower, seen: list[Image.Image], processor: PostProcessor, folder: Path, args: argparse.Namespace
) -> Iterator[tuple[str, Encode]]:
    calibration = pixels_of(seen[:CALIBRATION_PICTURES], processor)
    graph = export(tower, calibration, folder)
    yield "static int8, ONNX Runtime", with_onnx_runtime(graph, calibration)
    if args.openvino:
        yield "static int8, OpenVINO", with_openvino(graph, calibration)
    yield "DINOv2-small", partial(on_the_fast_path, SmallTower())
    if args.epochs:
        files = sorted(file for more in args.more_pictures for file in more.rglob("*.jpg"))
        images = [*seen, *(picture.decode(at_least=224) for picture in map(Picture.of, files) if picture)]
        pixels = pixels_of(augmented(images, args.copies), processor)
        student = distil(pixels, on_the_fast_path(tower, pixels), args.epochs)
        yield f"DINOv2-small, distilled on {len(images)} pictures", partial(on_the_fast_path, student)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", required=True)
    parser.add_argument("--more-pictures", type=Path, nargs="*", default=[], help="folders of JPEGs to distil on")
    parser.add_argument("--copies", type=int, default=9, help="edited copies of each picture, to distil on")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--openvino", action="store_true")
    args = parser.parse_args()

    corpus = read_dataset(args.dataset)
    model = load_model("bundled")
    tower = Tower(model.encoders.load("image")).eval()
    rows = few_copies([row for row in corpus.rows if row.split != "test" and row.picture])
    store, rows = stored_features(model, rows, "training")
    probe = Probe(rows, probe_inputs(rows, store)["text"])
    pictures = list(dict.fromkeys(row.picture for row in rows if row.picture))
    places = [pictures.index(row.picture) for row in rows if row.picture]
    is_unseen = np.bincount(places, probe.is_unseen) > 0
    images = [picture.decode() for picture in pictures]
    pixels = pixels_of(images, model.processor)
    seen = [image for image, is_held_out in zip(images, is_unseen, strict=True) if not is_held_out]

    print(f"{len(rows):,} posts, {len(pictures)} pictures, of which {is_unseen.sum()} are unseen")
    print("| | ms a picture | cosine to the tower, unseen | grouped AUC | on the unseen |\n|---|---|---|---|---|")
    on_the_fast_path(tower, pixels[:8])
    tower_seconds, exact = timed(partial(on_the_fast_path, tower, pixels))
    with_tower = probe.margins(exact[places].numpy())
    print(f"| the tower | {1000 * tower_seconds / len(pixels):.0f} | | {probe.scores(with_tower)} |")
    by_text = probe.margins()
    for share in SETTLED_SHARES:
        is_settled = np.abs(by_text) > np.quantile(np.abs(by_text), 1 - share)
        scores = probe.scores(np.where(is_settled, by_text, with_tower))
        milliseconds = 1000 * (1 - share) * tower_seconds / len(pixels)
        print(f"| no picture for the {share:.0%} that the text is surest of | {milliseconds:.0f} | | {scores} |")
    with tempfile.TemporaryDirectory() as folder:
        for name, encode in candidates(tower, seen, model.processor, Path(folder), args):
            encode(pixels[:8])
            seconds, features = timed(partial(encode, pixels))
            cosine = ""
            if features.shape == exact.shape:  # Less their means, which all pictures share.
                cosines = cosine_similarity(features - features.mean(0), exact - exact.mean(0)).numpy()
                cosine = f"{cosines[is_unseen].mean():.3f}"
            scores = probe.scores(probe.margins(features[places].numpy()))
            print(f"| {name} | {1000 * seconds / len(pixels):.0f} | {cosine} | {scores} |", flush=True)


if __name__ == "__main__":
    main()
