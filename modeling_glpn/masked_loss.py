"""The loss of one training step on the graph."""

from typing import NamedTuple

from torch import Tensor

from modeling_shared.detector.modeling_detector import cross_entropy
from modeling_shared.posts.post import LABELS, UNLABELLED

from .configuration_glpn import GLPNLLMConfig
from .graph import Graph
from .networks import FCN, Network


class Masking(NamedTuple):
    """A training step on part of the training graph. Each mask is over `posts`."""

    posts: Tensor
    masked: Tensor  # Their labels are hidden, and only they have a loss.
    cut_off: Tensor  # Masked, and with no edges either.
    unseen: Tensor  # FCN-LP keeps these out of its CE, and aligns the others' hidden states with theirs.
    targets: Tensor  # A pseudo label is none, unless the teacher stands in for people.


def network_loss(
    network: Network,
    graph: Graph,
    projected: Tensor,
    labels: Tensor,
    masking: Masking,
    config: GLPNLLMConfig,
) -> Tensor:
    """GLPN: CE on the masked posts. FCN: CE on all. FCN-LP: CE at both stages, and its alignment of unseen events."""

    def mean_loss(logits: Tensor, targets: Tensor) -> Tensor:
        num_labelled = (targets != UNLABELLED).sum().clamp(min=1)
        return cross_entropy(logits, targets, config).sum() / num_labelled

    targets = masking.targets
    if not isinstance(network, FCN):
        masked_targets = targets.where(masking.masked, UNLABELLED)
        return mean_loss(network(graph, projected, labels), masked_targets)
    hidden, logits, propagated = network.stages(graph, projected, labels)
    if propagated is None:
        return mean_loss(logits, targets)
    seen_targets = targets.where(~masking.unseen, UNLABELLED)
    loss = mean_loss(logits, seen_targets) + mean_loss(propagated, seen_targets)
    for label in range(len(LABELS)):  # A linear MMD, class by class.
        seen = hidden[seen_targets == label]
        unseen = hidden[masking.unseen & (targets == label)]
        if len(seen) and len(unseen):
            loss = loss + (seen.mean(0) - unseen.mean(0)).square().sum()
    return loss
