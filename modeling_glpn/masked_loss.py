"""The loss of one training step on the graph."""

from typing import NamedTuple

from torch import Tensor, nn

from modeling_shared.detector.modeling_detector import cross_entropy
from modeling_shared.posts.post import LABELS, UNLABELLED

from .configuration_glpn import GLPNLLMConfig
from .graph import Graph
from .networks import FCN


class Masking(NamedTuple):
    """A training step on part of the training graph. Each mask is over `posts`."""

    posts: Tensor
    masked: Tensor  # Their labels are hidden, and only they have a loss.
    cut_off: Tensor  # Masked, and with no edges either.
    unseen: Tensor  # FCN-LP keeps these out of its CE, and aligns the others' hidden states with theirs.


def network_loss(
    network: nn.Module,
    graph: Graph,
    nodes: Tensor,
    labels: Tensor,
    targets: Tensor,
    masking: Masking,
    config: GLPNLLMConfig,
) -> Tensor:
    """GLPN: CE on the masked posts. FCN: CE on all. FCN-LP: CE at both stages, and its alignment of unseen events."""

    def mean_loss(logits: Tensor, targets: Tensor) -> Tensor:
        return cross_entropy(logits, targets, config).sum() / (targets != UNLABELLED).sum().clamp(min=1)

    if not isinstance(network, FCN):
        return mean_loss(network(graph, nodes, labels), targets.where(masking.masked, UNLABELLED))
    hidden, *stages = network.stages(graph, nodes, labels)
    if not network.propagate:
        return mean_loss(stages[0], targets)
    seen = targets.where(~masking.unseen, UNLABELLED)
    loss = mean_loss(stages[0], seen) + mean_loss(stages[1], seen)
    for label in range(len(LABELS)):  # A linear MMD, class by class.
        ours, theirs = hidden[seen == label], hidden[masking.unseen & (targets == label)]
        if len(ours) and len(theirs):
            loss = loss + (ours.mean(0) - theirs.mean(0)).square().sum()
    return loss
