"""GLPN's logits for a new post next to a viral one, without running the network on the viral one's many neighbours.

With s = degree^-1/2 and x = X'W, the network gives

    m_j    = W_2 relu(s_j sum_{k in N(j)} s_k x_k + b_1)
    logits = s_new sum_{j in N(new)} s_j m_j + b_2

One more neighbour moves a viral post's m_j by about one part in its degree, so that m_j is computed once and kept.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, linear

from .networks import LabelPropagation
from .sparse_lists import position_in
from .training_graph import TrainingGraph

VIRAL_DEGREE = 5000
COLUMNS_PER_STEP = 64

Project = Callable[[Tensor], Tensor]  # Gives a table of every training post's x, in which these posts' are filled.


def viral_messages(network: LabelPropagation, graph: TrainingGraph, project: Project) -> Tensor:
    """(training posts, 2): m_j for the viral posts, and zero for the rest."""
    posts = (graph.degrees >= VIRAL_DEGREE).nonzero()[:, 0]
    messages = _messages(network, graph, project, posts, graph.degrees.float().rsqrt(), 0)
    return messages.new_zeros(len(graph.degrees), 2).index_put([posts], messages)


def logits_beside_viral(
    network: LabelPropagation, graph: TrainingGraph, project: Project, kept: Tensor, neighbours: Tensor, x: Tensor
) -> Tensor:
    """(1, 2), for a new post with this `x` (1, width) and these `neighbours`. `kept` are the `viral_messages`."""
    degrees = graph.degrees.float()
    degrees[neighbours] += 1
    scales = degrees.rsqrt()
    own_scale = (len(neighbours) + 1) ** -0.5

    others = neighbours[graph.degrees[neighbours] < VIRAL_DEGREE]
    total = scales[neighbours] @ kept[neighbours]
    if len(others):
        total = total + scales[others] @ _messages(network, graph, project, others, scales, own_scale * x)
    table = project(neighbours)
    weights = scales[neighbours][None].to(table.dtype)
    own_sum = embedding_bag(neighbours[None], table, mode="sum", per_sample_weights=weights) + own_scale * x
    total = total + own_scale * _message(network, own_scale * own_sum)
    return (own_scale * total + network.classifier.bias).to(x.dtype)


def _messages(
    network: LabelPropagation,
    graph: TrainingGraph,
    project: Project,
    posts: Tensor,
    scales: Tensor,
    added: Tensor | int,
) -> Tensor:
    """m_j of these training posts, with `added` in each one's sum."""
    around = graph.posts_around(posts)
    subgraph = graph.subgraph(around, cut_off=torch.zeros_like(around, dtype=torch.bool))
    places = position_in(around, posts)
    parts = project(around).split(COLUMNS_PER_STEP, dim=1)
    sums = torch.cat([subgraph.sum_neighbours(scales[around, None] * part[around])[places] for part in parts], dim=1)
    return _message(network, scales[posts, None] * (sums + added))


def _message(network: LabelPropagation, convolved: Tensor) -> Tensor:
    return linear((convolved + network.hidden.bias).relu().float(), network.classifier.weight.float())
