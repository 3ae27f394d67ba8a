"""The links among a training set's embeddings: exact, or past the size where that stops paying, by FAISS."""

import logging
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor

from dataset_scripts.copies import connected, number_alike
from modeling_glpn.similarity import VectorIndex, check_links, unit

from ..extras import install_command

logger = logging.getLogger(__name__)

EXACT_UP_TO = 100_000
LISTS_PROBED = 16
QUERIES_PER_STEP = 4096


def find_links(vectors: Tensor, threshold: float) -> Tensor:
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
    search.add(sketches)
    search.nprobe = LISTS_PROBED
    # |a - b|^2 = |a|^2 + |b|^2 - 2 a.b
    radius = 2 * (float(np.einsum("ij,ij->i", sketches, sketches).max()) - threshold)
    keys, count = [], 0
    for start in range(0, size, QUERIES_PER_STEP):
        limits, _, found = search.range_search(sketches[start : start + QUERIES_PER_STEP], radius)
        queries = start + np.repeat(np.arange(len(limits) - 1), np.diff(limits).astype(int))
        pairs = torch.from_numpy(np.stack([queries, found])[:, queries != found]).sort(0).values
        for first, second in pairs.split(QUERIES_PER_STEP, dim=1):
            alike = (unit(index.vectors[first]) * unit(index.vectors[second])).sum(1) > threshold
            keys.append((first * size + second)[alike])
            count += len(keys[-1])
        check_links(count // 2)
    distinct = torch.cat(keys).unique()
    return torch.stack([distinct // size, distinct % size])


def linked_groups(ends: Tensor, links: Tensor, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Posts numbered by the cluster of their picture (lacking one, of their text), and of their text."""
    clusters = connected(size, *links.numpy())
    text, image = ends.numpy().T
    firsts = (np.where(image >= 0, image, text), np.where(text >= 0, text, image))
    by_picture, by_text = (number_alike(clusters[side].tolist()) for side in firsts)
    return by_picture, by_text
