"""The picture encoders tried for the compact preset: their cost, and a linear probe's grouped AUC on each.

    python -m benchmarks.compact_candidates --dataset data/mediaeval

Outside the test split, on up to six posts a picture, over three draws of the folds. A probe's best of two strengths.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize
from transformers import SiglipVisionModel

from dataset_scripts.copies import Copies, copy_weights, number_alike
from dataset_scripts.splits import grouped_folds
from dataset_scripts.storage import read_dataset
from fake_news_detection.experiments.baselines import FOLDS, out_of_fold
from fake_news_detection.training.presets import SIGLIP
from fake_news_detection.training.task import draw_copies
from fake_news_memory.descriptors import MEAN, STD, Descriptors
from modeling_shared.encoders.fast_kernels import fast_kernels
from modeling_shared.encoders.frozen_encoders import run_encoder

from .timing import timed

TOKENS_AFTER_MERGING = {1: 128, 2: 80, 3: 56, 4: 40, 6: 28, 8: 16}


def siglip(tower: Any, pixels: Tensor, depth: int = 12, shrink: Callable | None = None) -> Tensor:
    tokens = tower.embeddings(2 * pixels - 1, interpolate_pos_encoding=True)
    for number, layer in enumerate(tower.encoder.layers[:depth]):
        tokens = layer(shrink(number, tokens) if shrink else tokens, None)
    tokens = tower.post_layernorm(tokens)
    return tower.head(tokens) if depth == 12 else tokens.mean(1)


def pool(layer: int, tokens: Tensor) -> Tensor:
    return avg_pool2d(tokens.mT.unflatten(2, (14, 14)), 2).flatten(2).mT if layer == 2 else tokens


def merge(layer: int, tokens: Tensor) -> Tensor:
    """The even tokens that are most like an odd one are averaged into it."""
    count = tokens.shape[1] - TOKENS_AFTER_MERGING.get(layer, tokens.shape[1])
    units, merged = normalize(tokens - tokens.mean(1, keepdim=True), dim=-1), []
    for own, likeness, partner in zip(tokens, *(units[:, ::2] @ units[:, 1::2].mT).max(-1), strict=True):
        gone, kept = likeness.argsort(descending=True).tensor_split([count])
        odd = own[1::2].scatter_reduce(0, partner[gone, None].expand(-1, own.shape[1]), own[::2][gone], "mean")
        merged.append(torch.cat([own[::2][kept], odd]))
    return torch.stack(merged)


def candidates(dino: Any, tower: Any) -> dict[str, tuple[int, Callable[[Tensor], Tensor]]]:
    def picked(pixels: Tensor) -> Tensor:
        return run_encoder(tower, "image", {"pixel_values": 2 * pixels - 1})[:, 0]

    return {
        "SigLIP 2": (224, picked),
        "SigLIP 2, positions picked (compact)": (144, picked),
        "SigLIP 2, positions interpolated": (144, partial(siglip, tower)),
        "SigLIP 2, positions interpolated ": (112, partial(siglip, tower)),
        "SigLIP 2, four layers": (224, partial(siglip, tower, depth=4)),
        "SigLIP 2, tokens pooled 2 x 2 after two layers": (224, partial(siglip, tower, shrink=pool)),
        "SigLIP 2, tokens merged down to 16": (224, partial(siglip, tower, shrink=merge)),
        "DINOv2-small": (168, lambda pixels: dino((pixels - MEAN) / STD).pooler_output),
        "DINOv2-small ": (112, lambda pixels: dino((pixels - MEAN) / STD).pooler_output),
    }


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", required=True)
    corpus = read_dataset(parser.parse_args().dataset)
    rows = [row for row in corpus.rows if row.split != "test" and row.picture]
    drawn = draw_copies(number_alike([row.picture for row in rows]), 6, np.random.default_rng(0), repeat=False)
    groups = Copies(rows).groups
    draws = [grouped_folds(rows, groups, FOLDS, seed)[drawn] for seed in range(3)]
    rows = [rows[i] for i in drawn.tolist()]
    images = {row.picture: row.picture.decode() for row in rows if row.picture}
    places = [list(images).index(row.picture) for row in rows if row.picture]

    def auc(inputs: np.ndarray) -> float:
        score = partial(roc_auc_score, [row.label for row in rows], sample_weight=copy_weights(rows))
        return max(np.mean([score(out_of_fold(rows, folds, inputs, c)) for folds in draws]) for c in (0.001, 0.01))

    descriptors, (repo, revision) = Descriptors(), SIGLIP.split("@")
    embedded = descriptors.texts(row.post().text for row in rows)
    texts = np.stack([embedded[row.post().text] for row in rows])
    print(f"{len(images)} pictures, {torch.get_num_threads()} threads; MiniLM alone: {auc(texts):.3f}")
    tower = SiglipVisionModel.from_pretrained(repo, revision=revision)
    for name, (side, encode) in candidates(descriptors.encoders.load("image"), tower).items():
        resized = np.array([image.resize((side, side), Image.Resampling.BICUBIC) for image in images.values()])
        with fast_kernels(torch.device("cpu")):
            batches = (torch.from_numpy(resized).permute(0, 3, 1, 2) / 255).split(16)
            seconds, vectors = timed(partial(list, map(encode, batches)))
        inputs = torch.cat(vectors).numpy()[places]
        figures = f"{1000 * seconds / len(images):.0f} | {auc(inputs):.3f} | {auc(np.hstack([inputs, texts])):.3f}"
        print(f"| {name.strip()} | {side} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
