"""Tell cheaply whether a verdict on one post could concern another, so that a queue need not be matched again whole."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .claims.texts import Text
from .encoders import MemoryEncoders
from .pictures.describing import DescribedPicture, describe_pictures
from .pictures.finding import MIN_COSINE
from .posts import WrittenPost

# Lower than the cosine of nearly every cited claim.
MIN_TEXT_COSINE = 0.35


class Fingerprint(NamedTuple):
    keys: set[str]
    text_vectors: Tensor | None
    picture_vectors: Tensor | None

    def might_match(self, judged: "Fingerprint") -> bool:
        if self.keys & judged.keys or _are_near(self.text_vectors, judged.text_vectors, MIN_TEXT_COSINE):
            return True
        return _are_near(self.picture_vectors, judged.picture_vectors, MIN_COSINE - 0.01)  # Stored vectors are rounded.


def fingerprints_of(posts: Sequence[WrittenPost], encoders: MemoryEncoders) -> list[Fingerprint]:
    texts = [Text(post.text) for post in posts]
    vectors = encoders.embed_texts(part for text in texts for part in text.parts)
    pictures = describe_pictures(
        (post.picture for post in posts if post.picture), encoders.embed_pixels, to_look_up=True
    )
    fingerprints = []
    for post, text in zip(posts, texts, strict=True):
        picture = pictures[post.picture] if post.picture else None
        text_vectors = torch.stack([vectors[part] for part in text.parts]) if text.parts else None
        picture_vectors = picture.vectors if isinstance(picture, DescribedPicture) else None
        fingerprints.append(Fingerprint(text.sought_keys() | text.stored_keys(), text_vectors, picture_vectors))
    return fingerprints


def _are_near(first: Tensor | None, second: Tensor | None, min_cosine: float) -> bool:
    return first is not None and second is not None and bool((first @ second.T).max() > min_cosine)
