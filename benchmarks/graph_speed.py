"""Build a dataset's whole graph both ways, and compare time, memory and edges. Linux only, for the memory.

python -m benchmarks.graph_speed --dataset data/mediaeval
"""

import argparse
import ctypes
import re
from collections.abc import Callable
from pathlib import Path

import torch

from dataset_scripts.storage import read_dataset
from fake_news_detection.feature_cache import CachedFeatureStore, FeatureCache
from fake_news_detection.training.graph_links import find_links
from fake_news_detection.training.graph_task import GraphTask
from fake_news_detection.training.options import TrainingOptions
from modeling_glpn.graph import Graph
from modeling_glpn.node_inputs import embeddings_of
from modeling_shared.encoders.features import collate

from .dense_graph import dense_adjacency
from .timing import T, timed


def measured(name: str, call: Callable[[], T]) -> T:
    """Print the time and the extra memory that a call takes, and return its result."""

    def megabytes(field: str) -> float:
        status = Path("/proc/self/status").read_text()
        kilobytes = re.findall(rf"{field}:\s*(\d+)", status)[0]
        return int(kilobytes) / 1e3

    ctypes.CDLL(None).malloc_trim(0)  # Or freed memory would be reused, unseen.
    Path("/proc/self/clear_refs").write_text("5")  # Resets this process's peak.
    before = megabytes("VmRSS")
    seconds, result = timed(call)
    print(f"{name}: {seconds:.2f} s, {megabytes('VmHWM') - before:,.0f} MB")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", required=True)
    corpus = read_dataset(parser.parse_args().dataset)
    model = GraphTask.build_model(corpus.rows, TrainingOptions([], "unused", model="glpn", preset="base-en"))
    store = CachedFeatureStore(model, FeatureCache())
    posts = [row.post() for row in corpus.rows]
    store.load(posts)
    vectors, ends = embeddings_of(collate([store.features(post) for post in posts]), store.model.config.embedding_width)
    threshold = model.config.similarity_threshold

    graph = measured("ours", lambda: Graph(ends, find_links(vectors, threshold), len(vectors)))
    dense = measured("dense", lambda: dense_adjacency(vectors, ends, threshold))
    adjacency = torch.zeros_like(dense).index_put_(tuple(graph.edges()), torch.tensor(True))
    differing = int((adjacency != dense).sum())
    print(f"{len(posts):,} posts, {int(dense.sum()):,} edges, of which {differing} differ")


if __name__ == "__main__":
    main()
