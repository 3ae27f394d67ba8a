"""How the graph and GLPN's training grow, on clustered synthetic embeddings, 768 wide for each modality.

    python -m benchmarks.graph_scale --posts 200000 [--viral 50000]

Pictures come in clusters of about 10, and so do texts. The two clusterings cut across each other, so that nearly all
posts are in one connected component. Cosines within a cluster straddle the threshold. One post in five repeats
another's picture exactly. Run one size a process, so that the peak memory is its own.
"""

import argparse
from typing import Any

import numpy as np
import torch

from fake_news_detection.training.graph_task import GraphTask
from fake_news_detection.training.hardware import make_accelerator
from fake_news_detection.training.loop import fit
from fake_news_detection.training.options import TrainingOptions
from modeling_glpn.configuration_glpn import GLPNLLMConfig
from modeling_glpn.modeling_glpn import GLPNLLMModel
from modeling_glpn.sparse_lists import position_in

from .synthetic_posts import SyntheticStore, clustered, synthetic_rows
from .timing import peak_gigabytes, timed

WIDTH, CLUSTER_SIZE, HELD_OUT = 768, 10, 500


def link_recall(model: GLPNLLMModel) -> float:
    """The share of the exact links of 2,000 random embeddings that the graph has."""
    graph, size = model.graph, len(model.graph.vectors)
    sample = torch.randperm(size)[:2000]
    which, others = graph.index.search(graph.vectors[sample], model.config.similarity_threshold)
    exact = torch.stack([sample[which], others])[:, sample[which] != others].sort(0).values
    ours = (graph.links[0].long() * size + graph.links[1]).sort().values
    return (position_in(ours, exact[0] * size + exact[1]) >= 0).float().mean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=200_000)
    parser.add_argument("--viral", type=int, default=0, help="this many of the training posts share one picture")
    parser.add_argument("--epochs", type=int, default=None, help="default: as in training, with early stopping")
    args = parser.parse_args()

    torch.manual_seed(0)
    total, clusters = args.posts + 2 * HELD_OUT, args.posts // CLUSTER_SIZE
    cluster_labels, picture_clusters = torch.arange(clusters) % 2, torch.randint(clusters, [total])
    images = torch.where(torch.rand(total) < 0.2, torch.randint(total, [total]), torch.arange(total))
    images[: args.viral] = 0
    labels = cluster_labels[picture_clusters[images]]
    text_clusters = torch.randint(clusters // 2, [total]) * 2 + labels
    shift = 0.5 * cluster_labels
    store: Any = SyntheticStore(
        clustered(text_clusters, WIDTH, shift=shift), clustered(picture_clusters, WIDTH, shift=shift)
    )
    rows = synthetic_rows(range(total), images.tolist(), labels.tolist())
    train, validation, test = rows[: args.posts], rows[args.posts : -HELD_OUT], rows[-HELD_OUT:]

    options = TrainingOptions([], "unused", model="glpn", epochs=args.epochs)
    model = GLPNLLMModel(GLPNLLMConfig(encoders={"clip": {"width": WIDTH}}, **options.settings_for(GLPNLLMConfig)))
    store.model = model
    graph_seconds, task = timed(lambda: GraphTask(model, train, store, options))
    training_seconds, progress = timed(lambda: fit(task, validation, options, make_accelerator(options)))
    alone = [timed(lambda row=row: task.margins([row])) for row in test]  # type: ignore[misc]
    milliseconds = [1000 * seconds for seconds, _ in alone]
    accuracy = np.mean([(margin[0] > 0) == row.label for (_, margin), row in zip(alone, test, strict=True)])
    print(
        f"{args.posts:,} posts, {int(model.graph.degrees.sum()):,} edges; graph {graph_seconds:.0f} s, "
        f"link recall {link_recall(model):.4f}; training {training_seconds:.0f} s for {progress.epoch} epochs, "
        f"accuracy {accuracy:.3f}; a new post {np.median(milliseconds):.1f} ms (95th percentile "
        f"{np.percentile(milliseconds, 95):.1f}); peak {peak_gigabytes():.1f} GB"
    )


if __name__ == "__main__":
    main()
