"""Made-up posts with made-up embeddings, served as a feature store would."""

from collections.abc import Sequence

import torch
from torch import Tensor

from dataset_scripts.corpus import Row
from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.encoders.features import FEATURES
from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post import Post


class SyntheticStore:
    """A row's text, and its picture's digest, are the numbers of their embeddings."""

    model: DetectorModel  # Set it before use.

    def __init__(self, texts: Tensor, images: Tensor) -> None:
        self.tensors = {"clip_text": texts.half()[:, None].unbind(), "clip_image": images.half()[:, None].unbind()}

    def features(self, post: Post) -> dict[str, Tensor]:
        keys = {"text": post.text, "image": post.picture and post.picture.digest}
        features = {}
        for name, embeddings in self.tensors.items():
            key = keys[FEATURES[name].modality]
            if key:
                features[name] = embeddings[int(key)]
        return features


def synthetic_rows(texts: Sequence[int], images: Sequence[int], labels: Sequence[int]) -> list[Row]:
    """Rows from the numbers of their embeddings, with -1 for a missing text or image."""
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
    vectors = torch.empty(len(clusters), width, dtype=torch.float16)
    for part, own in zip(clusters.split(20_000), vectors.split(20_000), strict=True):
        scales = spread * (0.5 + torch.rand(len(part), 1))
        noise = scales * torch.randn(len(part), width)
        own.copy_(centres[part] + noise)
    return vectors
