"""Made-up posts with made-up embeddings, served as a feature store would."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from dataset_scripts.corpus import Row
from modeling_shared.encoders.features import FEATURES
from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post import Post


class SyntheticStore:
    """A row's text, and its picture's digest, are the numbers of their embeddings."""

    model: Any  # Set it before use.

    def __init__(self, texts: Tensor, images: Tensor) -> None:
        self.tensors = {"clip_text": texts.half()[:, None].unbind(), "clip_image": images.half()[:, None].unbind()}

    def features(self, post: Post) -> dict[str, Tensor]:
        keys = {"text": post.text, "image": post.picture and post.picture.digest}
        return {name: all_[int(key)] for name, all_ in self.tensors.items() if (key := keys[FEATURES[name].modality])}


def synthetic_rows(texts: Sequence[int], images: Sequence[int], labels: Sequence[int]) -> list[Row]:
    """-1 for a post with no text or no image."""
    return [
        Row(f"p{number}", str(text) if text >= 0 else "", Picture(str(image), b"") if image >= 0 else None, label)
        for number, (text, image, label) in enumerate(zip(texts, images, labels, strict=True))
    ]


def clustered(clusters: Tensor, width: int, cosine: float = 0.96, shift: Tensor | None = None) -> Tensor:
    """A vector for each cluster number given. Two of one cluster have about this cosine, on either side of it."""
    centres = torch.randn(int(clusters.max()) + 1, width)
    if shift is not None:
        centres[:, :8] += shift[:, None]
    spread = ((1 - cosine) / cosine) ** 0.5
    parts = [
        (centres[part] + spread * (0.5 + torch.rand(len(part), 1)) * torch.randn(len(part), width)).half()
        for part in clusters.split(20_000)
    ]
    return torch.cat(parts)
