"""The paper's network and its comparisons.

Each first projects every node on its own (`project`), which can be kept for the training posts, and then runs over
the graph, giving the logits of the nodes from `first` on. `hops` is how far those reach.
Without a graph, every node is alone.
"""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from .configuration_glpn import GLPNLLMConfig
from .graph import Graph

FCN_WIDTH = 32


def convolve(graph: Graph | None, projected: Tensor, bias: Any) -> Tensor:
    """A GCN layer (Kipf and Welling), given X W: D^-1/2 A D^-1/2 X W + b."""
    return (projected if graph is None else graph.convolve(projected)) + bias


class LabelPropagation(nn.Module):
    """GLPN: a two-layer GCN on x' = x (+) y' (equation 2)."""

    hops = 2

    def __init__(self, width: int, config: GLPNLLMConfig) -> None:
        super().__init__()
        # A label gets the length of a standardised feature vector. As 2 plain inputs in 1,538 it would go unheard.
        self.label_scale = width**0.5
        self.hidden = nn.Linear(width + 2, config.hidden_size)
        self.dropout = nn.Dropout(config.dropout)
        self.classifier = nn.Linear(config.hidden_size, 2)

    def project(self, features: Tensor, labels: Tensor) -> Tensor:
        return linear(torch.cat([features, self.label_scale * labels], dim=1), self.hidden.weight)

    def forward(self, graph: Graph | None, projected: Tensor, labels: Tensor, first: int = 0) -> Tensor:
        hidden = self.dropout(convolve(graph, projected, self.hidden.bias).relu())
        return convolve(graph, linear(hidden, self.classifier.weight), self.classifier.bias)[first:]


class FCN(nn.Module):
    """FCN-LP (Zhao et al., 2023): four GCN layers give h (the third) and p (the last); FCN stops there.

    With `propagate`, predictions and not true labels are spread once, by a signed attention:

        y_i = sum over neighbours j of tanh(U [W h_i ; W h_j]) * stopgrad(p_j)

    A pseudo label, where there is one, stands in for p_j.
    """

    def __init__(self, width: int, config: GLPNLLMConfig) -> None:
        super().__init__()
        self.propagate = config.variant != "fcn"
        self.hops = 4 + self.propagate
        self.layers: Any = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise([width, *[FCN_WIDTH] * 3, 2]))
        self.dropout = nn.Dropout(config.dropout)
        if self.propagate:
            self.transform = nn.Linear(FCN_WIDTH, FCN_WIDTH)
            self.attend_own, self.attend_other = nn.Linear(FCN_WIDTH, 2), nn.Linear(FCN_WIDTH, 2, bias=False)

    def project(self, features: Tensor, labels: Tensor) -> Tensor:
        return linear(features, self.layers[0].weight)

    def forward(self, graph: Graph | None, projected: Tensor, labels: Tensor, first: int = 0) -> Tensor:
        return self.stages(graph, projected, labels, first)[-1][first:]

    def stages(self, graph: Graph | None, projected: Tensor, labels: Tensor, first: int = 0) -> list[Tensor]:
        """h, the logits of p, and with `propagate` those of y."""
        for layer, following in pairwise(self.layers):
            hidden = self.dropout(convolve(graph, projected, layer.bias).relu())
            projected = linear(hidden, following.weight)
        logits = convolve(graph, projected, self.layers[-1].bias)
        if not self.propagate:
            return [hidden, logits]
        spread = torch.where(labels.any(1, keepdim=True), labels, logits.detach().softmax(-1))
        transformed = self.transform(hidden)
        own, other = self.attend_own(transformed), self.attend_other(transformed)
        if graph is None:
            return [hidden, logits, (own + other).tanh() * spread]
        i, j = graph.edges(first)
        messages = (own.index_select(0, i) + other.index_select(0, j)).tanh() * spread[j]
        return [hidden, logits, torch.zeros_like(spread).index_add(0, i, messages.to(spread.dtype))]


class VerdictAlone(nn.Module):
    """The LLM's verdict as it is. Calibration sets how sure to be of it; a post with none gets even odds."""

    hops = 0

    def __init__(self) -> None:
        super().__init__()
        # The training loop needs a parameter. No loss depends on it.
        self.sureness = nn.Linear(1, 1, bias=False)

    def project(self, features: Tensor, labels: Tensor) -> Tensor:
        return labels * self.sureness.weight.exp()

    def forward(self, graph: Graph | None, projected: Tensor, labels: Tensor, first: int = 0) -> Tensor:
        return projected[first:]


def make_network(width: int, config: GLPNLLMConfig) -> LabelPropagation | FCN | VerdictAlone:
    if config.variant == "llm":
        return VerdictAlone()
    return FCN(width, config) if config.variant.startswith("fcn") else LabelPropagation(width, config)
