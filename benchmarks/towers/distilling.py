"""DINOv2-small, fine-tuned to give what SigLIP's tower gives."""

import random
from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, interpolate
from tqdm.auto import tqdm

from fake_news_memory.encoders import MemoryEncoders
from fake_news_memory.pictures.describing import ENCODED_SIDE, IMAGENET_MEAN, IMAGENET_STD

from ..reposts import caption, crop, mirror, recolour, rotate

BATCH_SIZE = 32
ENCODER_RATE = 3e-5
HEAD_RATE = 1e-3


class SmallTower(nn.Module):
    """It takes SigLIP's pixels, and gives its class token beside the mean of its patches."""

    def __init__(self) -> None:
        super().__init__()
        self.dino = MemoryEncoders().encoders.load("image")
        self.head: nn.Module = nn.Identity()

    def forward(self, pixels: Tensor) -> Tensor:
        shades = (interpolate(pixels, ENCODED_SIDE, mode="bicubic") + 1) / 2
        tokens = self.dino((shades - IMAGENET_MEAN) / IMAGENET_STD).last_hidden_state
        return self.head(torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1))


def augmented(images: Sequence[Image.Image], copies: int) -> list[Image.Image]:
    """Each picture, and that many edited copies of it."""
    rng = random.Random(0)
    edited = []
    for image in list(images) * copies:
        for edit in [crop, *rng.sample([crop, mirror, recolour, caption, rotate], 2)]:
            image = edit(image, rng)
        edited.append(image)
    return [*images, *edited]


def distil(pixels: Tensor, targets: Tensor, epochs: int) -> SmallTower:
    """By the cosine to the targets, less their mean."""
    torch.manual_seed(0)
    student = SmallTower().requires_grad_(True)
    student.head = nn.Linear(2 * student.dino.config.hidden_size, targets.shape[1])
    centred = targets - targets.mean(0)
    optimizer = torch.optim.AdamW([{"params": student.dino.parameters()}, {"params": student.head.parameters()}])
    batches = [rows for _ in range(epochs) for rows in torch.randperm(len(pixels)).split(BATCH_SIZE)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, [ENCODER_RATE, HEAD_RATE], len(batches), pct_start=0.2)
    has_bf16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    for rows in tqdm(batches, desc="Distilling", mininterval=10):
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bf16):
            outputs = student(pixels[rows])
        (1 - cosine_similarity(outputs.float(), centred[rows])).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return student.requires_grad_(False)
