"""The links among a training set's embeddings: exact, or past the size where that stops paying, by FAISS."""

import logging
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor

from dataset_scripts.copies import connected, number_alike
from modeling_glpn.similarity import VectorIndex, check_links, unit
from modeling_shared.encoders.frozen_encoders import release_freed_memory

from ..extras import install_command

logger = logging.getLogger(__name__)

EXACT_UP_TO = 100_000
LISTS_PROBED = 16
QUERIES_PER_STEP = 4096


def find_links(vectors: Tensor, threshold: float) -> Tensor:
    """(2, links): the pairs of vectors whose cosine is over the threshold."""
    index = VectorIndex(vectors)
    if len(vectors) <= EXACT_UP_TO or vectors.device.type != "cpu":
        return index.links(threshold)
    if find_spec("faiss") is None:
        logger.warning("Linking %d embeddings exactly; far faster after: %s", len(vectors), install_command("scale"))
        return index.links(threshold)
    return approximate_links(index, threshold)


def approximate_links(index: VectorIndex, threshold: float) -> Tensor:
    """FAISS proposes pairs by their sketches, and each is checked in full: a link may be missed, but none is wrong."""
    import faiss

    sketches = index.sketches.numpy()
    size, width = sketches.shape
    lists = max(1, min(int(2 * size**0.5), size // 40))
    search = faiss.IndexIVFFlat(faiss.IndexFlatL2(width), width, lists)
    search.cp.max_points_per_centroid = 64
    search.train(sketches)
    release_freed_memory()
    search.add(sketches)
    search.nprobe = LISTS_PROBED
    # |a - b|^2 = |a|^2 + |b|^2 - 2 a.b
    largest_square_norm = float(np.einsum("ij,ij->i", sketches, sketches).max())
    radius = 2 * (largest_square_norm - threshold)
    keys = []  # A link (a, b) as the one number a * size + b.
    count = 0
    for start in range(0, size, QUERIES_PER_STEP):
        limits, _, found = search.range_search(sketches[start : start + QUERIES_PER_STEP], radius)
        hits_per_query = np.diff(limits).astype(int)
        queries = start + np.repeat(np.arange(len(hits_per_query)), hits_per_query)
        proposed = np.stack([queries, found])[:, queries != found]
        pairs = torch.from_numpy(proposed).sort(0).values
        for first, second in pairs.split(QUERIES_PER_STEP, dim=1):
            cosines = (unit(index.vectors[first]) * unit(index.vectors[second])).sum(1)
            keys.append((first * size + second)[cosines > threshold])
            count += len(keys[-1])
        check_links(count // 2)
        release_freed_memory()  # The few keys that are kept would pin each step's blocks, gigabytes in all.
    distinct = torch.cat(keys).unique()
    return torch.stack([distinct // size, distinct % size])


def linked_groups(ends: Tensor, links: Tensor, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Posts numbered by the cluster of their picture (lacking one, of their text), and of their text."""
    clusters = connected(size, *links.numpy())
    text, image = ends.numpy().T
    image_or_text = np.where(image >= 0, image, text)
    text_or_image = np.where(text >= 0, text, image)
    by_picture = number_alike(clusters[image_or_text].tolist())
    by_text = number_alike(clusters[text_or_image].tolist())
    return by_picture, by_text
