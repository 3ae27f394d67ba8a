"""How unlike the training posts a post is."""

import re
import zlib
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from ..encoders.features import FEATURES
from ..posts.post import HAN

# Only checkpoints of format 3 measure the topic.
KIND_OF = {"text": "topic", "image": "picture"}
# A checkpoint's `words` depend on these. Mentions and hashtags are no language's words.
WORD_BITS = 2**20
_WORD = re.compile(rf"[@#][a-z0-9_]+|([{HAN}]|[^\W\d_{HAN}]+)")


class DataSummary(nn.Module):
    """What training and validation were like. It holds no post: only these buffers, each of them optional.

    words: a bit for the hash of each word that several training posts have.
    <feature>_mean, <feature>_centres: of the training posts' embeddings, and of clusters of them.
    outcomes: (posts, 3), the log-odds, label and weight of each familiar validation post; verdict_outcomes likewise.
    """

    def __init__(self, shapes: Mapping[str, list[int]]) -> None:
        super().__init__()
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.uint8 if name == "words" else None))

    def distances(self, texts: Sequence[str], posts: Sequence[Mapping[str, Tensor]]) -> dict[str, np.ndarray]:
        """How far each post is from training, by kind; NaN where it has nothing of that kind.

        words: the share of its words that are unknown. topic, picture: 1 - cosine to the nearest cluster's centre.
        """
        distances = {}
        if hasattr(self, "words"):
            bits = self.get_buffer("words").cpu().numpy()
            distances["words"] = np.array([_unknown_share(hash_words(text), bits) for text in texts])
        for name, feature in FEATURES.items():
            if hasattr(self, f"{name}_centres"):
                distances[KIND_OF[feature.modality]] = self._cluster_distances(name, posts)
        return distances

    def _cluster_distances(self, name: str, posts: Sequence[Mapping[str, Tensor]]) -> np.ndarray:
        distances = np.full(len(posts), np.nan)
        if having := [number for number, post in enumerate(posts) if name in post]:
            mean = self.get_buffer(f"{name}_mean").float()
            vectors = torch.stack([embedding(posts[number], name) for number in having]).to(mean.device)
            cosines = normalize(vectors - mean) @ self.get_buffer(f"{name}_centres").float().T
            distances[having] = (1 - cosines.amax(1)).cpu().numpy()
        return distances


def hash_words(text: str) -> np.ndarray:
    words = filter(None, _WORD.findall(text.casefold()))
    return np.array([zlib.crc32(word.encode()) % WORD_BITS for word in words], dtype=np.int64)


def embedding(post: Mapping[str, Tensor], name: str) -> Tensor:
    """Of unit length: the mean of a text's tokens, or a picture's class token."""
    tokens = post[name].float()
    return normalize(tokens.mean(0) if FEATURES[name].modality == "text" else tokens[0], dim=0)


def unfamiliar_kinds(
    distances: Mapping[str, np.ndarray], limits: Mapping[str, list[float]], log_odds: np.ndarray
) -> list[list[str]]:
    """For each post, the kinds of distance that are past the limit for the label that it leans to."""
    labels = (log_odds > 0).astype(int)
    kinds = [kind for kind in limits if kind in distances]
    return [[kind for kind in kinds if distances[kind][i] > limits[kind][label]] for i, label in enumerate(labels)]


def _unknown_share(hashes: np.ndarray, bits: np.ndarray) -> float:
    is_known = (bits[hashes // 8] >> hashes % 8) & 1
    # Two known words are added, so that one name does not make a short post foreign.
    return (1 - is_known).sum() / (len(hashes) + 2) if len(hashes) else np.nan
