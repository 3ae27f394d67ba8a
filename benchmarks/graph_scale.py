"""How the graph and GLPN's training grow, on clustered synthetic embeddings, 768 wide for each modality.

    python -m benchmarks.graph_scale --posts 200000 [--viral 50000]

Pictures come in clusters of about 10, and so do texts. The two clusterings cut across each other, so that nearly all
posts are in one connected component. Cosines within a cluster straddle the threshold. One post in five repeats
another's picture exactly. Run one size a process, so that the peak memory is its own.
"""

import argparse
from functools import partial
from typing import cast

import numpy as np
import torch

from dataset_scripts.corpus import Row
from fake_news_detection.training.graph_task import GraphTask
from fake_news_detection.training.hardware import make_accelerator
from fake_news_detection.training.loop import Trainee, fit
from fake_news_detection.training.options import TrainingOptions
from modeling_glpn.configuration_glpn import GLPNLLMConfig
from modeling_glpn.modeling_glpn import GLPNLLMModel
from modeling_glpn.sparse_lists import position_in
from modeling_shared.encoders.feature_store import FeatureStore

from .synthetic_posts import SyntheticStore, clustered, synthetic_rows
from .timing import peak_gigabytes, timed

WIDTH = 768
CLUSTER_SIZE = 10
HELD_OUT = 500


def link_recall(model: GLPNLLMModel) -> float:
    """The share of the exact links of 2,000 random embeddings that the graph has."""
    graph = model.graph
    size = len(graph.vectors)
    sample = torch.randperm(size)[:2000]
    queries, targets = graph.index.search(graph.vectors[sample], model.config.similarity_threshold)
    sources = sample[queries]
    exact_links = torch.stack([sources, targets])[:, sources != targets].sort(0).values
    exact_keys = exact_links[0] * size + exact_links[1]
    graph_keys = (graph.links[0].long() * size + graph.links[1]).sort().values
    is_found = position_in(graph_keys, exact_keys) >= 0
    return is_found.float().mean().item()


def make_posts(posts: int, viral: int) -> tuple[list[Row], SyntheticStore]:
    """The training rows, followed by the validation and test rows; and the store of their embeddings."""
    total = posts + 2 * HELD_OUT
    clusters = posts // CLUSTER_SIZE
    cluster_labels = torch.arange(clusters) % 2
    picture_clusters = torch.randint(clusters, [total])
    is_repeat = torch.rand(total) < 0.2
    images = torch.where(is_repeat, torch.randint(total, [total]), torch.arange(total))
    images[:viral] = 0
    labels = cluster_labels[picture_clusters[images]]
    text_clusters = torch.randint(clusters // 2, [total]) * 2 + labels
    shift = 0.5 * cluster_labels
    text_vectors = clustered(text_clusters, WIDTH, shift=shift)
    image_vectors = clustered(picture_clusters, WIDTH, shift=shift)
    rows = synthetic_rows(range(total), images.tolist(), labels.tolist())
    return rows, SyntheticStore(text_vectors, image_vectors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=200_000)
    parser.add_argument("--viral", type=int, default=0, help="this many of the training posts share one picture")
    parser.add_argument("--epochs", type=int, default=None, help="default: as in training, with early stopping")
    args = parser.parse_args()

    torch.manual_seed(0)
    rows, store = make_posts(args.posts, args.viral)
    train = rows[: args.posts]
    validation = rows[args.posts : -HELD_OUT]
    test = rows[-HELD_OUT:]

    options = TrainingOptions([], "unused", model="glpn", epochs=args.epochs)
    model = GLPNLLMModel(GLPNLLMConfig(encoders={"clip": {"width": WIDTH}}, **options.settings_for(GLPNLLMConfig)))
    store.model = model
    graph_seconds, task = timed(lambda: GraphTask(model, train, cast(FeatureStore, store), options))
    training_seconds, progress = timed(lambda: fit([Trainee(task, validation)], options, make_accelerator(options)))
    alone = [timed(partial(task.margins, [row])) for row in test]
    milliseconds = [1000 * seconds for seconds, _ in alone]
    accuracy = np.mean([(margin[0] > 0) == row.label for (_, margin), row in zip(alone, test, strict=True)])
    print(
        f"{args.posts:,} posts, {int(model.graph.degrees.sum()):,} edges; graph {graph_seconds:.0f} s, "
        f"link recall {link_recall(model):.4f}; training {training_seconds:.0f} s for {progress.epoch} epochs, "
        f"accuracy {accuracy:.3f}; a new post {np.median(milliseconds):.1f} ms (95th percentile "
        f"{np.percentile(milliseconds, 95):.1f}); peak {peak_gigabytes():.1f} GB"
    )
    if args.viral:
        with_picture = synthetic_rows([int(row.text) for row in test], [0] * len(test), [0] * len(test))
        first, *later = (1000 * timed(partial(task.margins, [row]))[0] for row in with_picture[:100])
        print(f"a new post with the viral picture: {np.median(later):.1f} ms, and the first {first:.0f} ms")


if __name__ == "__main__":
    main()
