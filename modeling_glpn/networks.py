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


def convolve(graph: Graph | None, projected: Tensor, bias: Tensor) -> Tensor:
    """A GCN layer (Kipf and Welling), given X W: D^-1/2 A D^-1/2 X W + b."""
    if graph is None:
        return projected + bias
    return graph.convolve(projected) + bias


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
        x = torch.cat([features, self.label_scale * labels], dim=1)
        return linear(x, self.hidden.weight)

    def forward(self, graph: Graph | None, projected: Tensor, labels: Tensor, first: int = 0) -> Tensor:
        hidden = convolve(graph, projected, self.hidden.bias).relu()
        projected = linear(self.dropout(hidden), self.classifier.weight)
        return convolve(graph, projected, self.classifier.bias)[first:]


class FCN(nn.Module):
    """FCN and FCN-LP, from Wanqing Zhao, Yuta Nakashima, Haiyuan Chen and Noboru Babaguchi (2023), "Enhancing Fake
    News Detection in Social Media via Label Propagation on Cross-modal Tweet Graph".

        h   = hidden          = the first three GCN layers, each with a ReLU
        p   = softmax(logits) = softmax(the fourth GCN layer on h)
        y_i = propagated      = sum over neighbours j of tanh(U [W h_i ; W h_j]) * stopgrad(p_j)

    FCN stops at p. FCN-LP (`propagate`) spreads predictions, not true labels, once. W is `transform`, and the halves
    of U are `attend_own` and `attend_other`. A pseudo label, where there is one, stands in for p_j.
    """

    def __init__(self, width: int, config: GLPNLLMConfig) -> None:
        super().__init__()
        self.propagate = config.variant != "fcn"
        self.hops = 5 if self.propagate else 4
        widths = [width, FCN_WIDTH, FCN_WIDTH, FCN_WIDTH, 2]
        self.layers: Any = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise(widths))
        self.dropout = nn.Dropout(config.dropout)
        if self.propagate:
            self.transform = nn.Linear(FCN_WIDTH, FCN_WIDTH)
            self.attend_own = nn.Linear(FCN_WIDTH, 2)
            self.attend_other = nn.Linear(FCN_WIDTH, 2, bias=False)

    def project(self, features: Tensor, labels: Tensor) -> Tensor:
        return linear(features, self.layers[0].weight)

    def forward(self, graph: Graph | None, projected: Tensor, labels: Tensor, first: int = 0) -> Tensor:
        _, logits, propagated = self.stages(graph, projected, labels, first)
        return logits[first:] if propagated is None else propagated[first:]

    def stages(
        self, graph: Graph | None, projected: Tensor, labels: Tensor, first: int = 0
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """h, the logits of p, and with `propagate` those of y."""
        for layer, next_layer in pairwise(self.layers):
            hidden = self.dropout(convolve(graph, projected, layer.bias).relu())
            projected = linear(hidden, next_layer.weight)
        logits = convolve(graph, projected, self.layers[-1].bias)
        if not self.propagate:
            return hidden, logits, None
        has_label = labels.any(1, keepdim=True)
        p = torch.where(has_label, labels, logits.detach().softmax(-1))
        return hidden, logits, self._propagate(graph, hidden, p, first)

    def _propagate(self, graph: Graph | None, hidden: Tensor, p: Tensor, first: int) -> Tensor:
        transformed = self.transform(hidden)
        own_score = self.attend_own(transformed)
        neighbour_score = self.attend_other(transformed)
        if graph is None:
            return (own_score + neighbour_score).tanh() * p
        i, j = graph.edges(first)
        attention = (own_score.index_select(0, i) + neighbour_score.index_select(0, j)).tanh()
        messages = attention * p[j]
        return torch.zeros_like(p).index_add(0, i, messages.to(p.dtype))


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


Network = LabelPropagation | FCN | VerdictAlone


def make_network(width: int, config: GLPNLLMConfig) -> Network:
    if config.variant == "llm":
        return VerdictAlone()
    if config.variant.startswith("fcn"):
        return FCN(width, config)
    return LabelPropagation(width, config)
