from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from modeling_llm_mrd.configuration_llm_mrd import LLMMRDConfig
from modeling_llm_mrd.modeling_llm_mrd import LLMMRDModel
from modeling_shared.detector.modeling_detector import DetectorModel, DetectorOutput, cross_entropy
from modeling_shared.detector.standardize import Standardize
from modeling_shared.encoders.features import Tokens, collate
from modeling_shared.posts.post import LABELS, UNLABELLED

from .configuration_glpn import GLPNLLMConfig
from .masked_loss import Masking, network_loss
from .networks import FCN, make_network
from .node_inputs import MODALITIES, embeddings_of, read_vector
from .pseudo_labels import most_confident, read_verdict
from .similarity import VectorIndex
from .training_graph import NewPosts, TrainingGraph

NEIGHBOURS_SHOWN = 10


@dataclass
class GLPNLLMOutput(DetectorOutput):
    """
    Args:
        linked: for each post, the training posts that it has an edge to, nearest first, and their cosines.
        pooler_output: each post's own projection X'W, before any propagation.
    """

    linked: list[tuple[Tensor, Tensor]] | None = None


class GLPNLLMModel(DetectorModel):
    """GLPN-LLM: Global Label Propagation Network with LLM-based Pseudo Labeling.

        x'_i   = t_i (+) v_i (+) y'_i                                                        (1, 2)
        y'_i   = m_i * onehot(true label, or confident pseudo label; else 0)                 (5-7)
        logits = GCN(A, X'),  trained by CE on the nodes with m_i = 0

    The checkpoint carries its training graph. A new post is attached to it alone; with `transductive` the posts
    of a call are also linked to one another, and the most confident of their pseudo labels join the graph.
    """

    config_class = GLPNLLMConfig
    has_graph = True

    def __init__(self, config: GLPNLLMConfig) -> None:
        super().__init__(config)
        self.student = LLMMRDModel(LLMMRDConfig(**config.student)) if config.student else None
        if self.student:
            widths = [self.student.config.hidden_size]
        elif config.feature_size:
            widths = [config.feature_size]
        else:
            widths = [config.width_of(f"clip_{modality}") for modality in config.modalities]
        self.standardize = nn.ModuleList(Standardize(width) for width in widths)
        self.dropout = nn.Dropout(config.feature_dropout)
        self.network = make_network(sum(widths), config)
        self.graph = TrainingGraph(config.graph_shapes)
        self._projections: tuple[Any, Tensor, Tensor] | None = None
        self.post_init()

    def set_graph(self, graph: TrainingGraph) -> None:
        self.graph, self.config.graph_shapes = graph.to(self.device), graph.shapes()
        self._projections = None

    def train(self, mode: bool = True) -> "GLPNLLMModel":
        if mode:
            self._projections = None
        return super().train(mode)

    def forward(
        self,
        labels: Tensor | None = None,
        features: dict[str, Tokens] | None = None,
        transductive: bool = False,
        pseudo_label_share: float | None = None,
        masking: Masking | None = None,
        **inputs: Tensor,
    ) -> GLPNLLMOutput:
        """
        Args:
            labels: (posts,): 0 real, 1 fake, -1 unlabelled. They are targets, and never enter the graph.
            features: the encoders' outputs, in place of the processor's `inputs`.
            pseudo_label_share: in place of the config's.
            masking: take the loss of a training step on the graph's own posts instead.
            inputs: may also hold `node_features` (posts, feature_size), and `pseudo_label` and `pseudo_confidence`.
        """
        if masking is not None:
            return GLPNLLMOutput(loss=self._masked_loss(masking))
        # Which posts are linked must not depend on the precision that training happens to use.
        with torch.autocast(self.device.type, enabled=False):
            features = self._read_inputs(inputs) if features is None else features
            return self._score(features, labels, transductive, self.config.trusted_share(pseudo_label_share))

    def _score(
        self, features: dict[str, Tokens], labels: Tensor | None, transductive: bool, trusted_share: float
    ) -> GLPNLLMOutput:
        vectors, ends = embeddings_of(features, self.config.embedding_width)
        nodes = self.node_features(vectors, ends, self._own_features(features))
        trusted = torch.full_like(ends[:, 0], UNLABELLED)
        if "verdict" in features and (transductive or self.config.variant == "llm"):
            verdicts = features["verdict"].values[features["verdict"].rows, 0]
            trusted = most_confident(verdicts, trusted_share, self.config.seed)

        threshold = self.config.similarity_threshold
        new = NewPosts(vectors, ends, ends.new_zeros(2, 0), self.graph.index.search(vectors, threshold))
        slots = self._one_hot(trusted)
        nodes = self.network.project(nodes, slots)
        logits = self.network(None, nodes, slots)
        linked = [(ends.new_zeros(0), nodes.new_zeros(0))] * len(nodes)
        for i, one in new.each_linked():
            linked[i] = self.graph.nearest(one, NEIGHBOURS_SHOWN)
            if not transductive:
                logits = logits.index_put([ends.new_tensor([i])], self._attach(one, nodes[[i]], slots[[i]]))
        if transductive:
            logits = self._attach(new._replace(links=VectorIndex(vectors).links(threshold)), nodes, slots)
        loss = None if labels is None else cross_entropy(logits, torch.as_tensor(labels).to(ends), self.config).mean()
        return GLPNLLMOutput(loss=loss, linked=linked, pooler_output=nodes, **self.calibrated_outputs(logits, features))

    def node_features(self, vectors: Tensor, ends: Tensor, own: Tensor | None) -> Tensor:
        """x_i, standardised: the posts' `own` features, or t_i (+) v_i with zeros for what a post lacks."""
        if own is not None:
            return self.standardize[0](own)
        sides = [ends[:, MODALITIES.index(modality)] for modality in self.config.modalities]
        parts = [
            scale(vectors[side, : len(scale.mean)]) * (side >= 0)[:, None]
            for scale, side in zip(list[Any](self.standardize), sides, strict=True)
        ]
        return torch.cat(parts, dim=1)

    def read_extras(self, post: Mapping[str, Any], transductive: bool) -> dict[str, Tensor]:
        extras = {}
        if self.config.variant == "llm" or (transductive and self.config.reads_verdicts):
            extras["verdict"] = torch.tensor([read_verdict(post)])
        if column := self.config.feature_column:
            extras["node"] = read_vector(post.get(column), column, self.config.feature_size)[None]
        return extras

    @torch.no_grad()
    def condense(self, posts: list[dict[str, Tensor]]) -> list[dict[str, Tensor]]:
        if self.student is None or not posts:
            return posts
        nodes = self.student.eval()(features=collate(posts, self.device)).pooler_output
        kept = [{name: value for name, value in post.items() if name not in MODALITIES} for post in posts]
        return [{**post, "node": node[None]} for post, node in zip(kept, nodes, strict=True)]

    def explain(self, output: Any) -> list[dict[str, Any]]:
        return [
            {"neighbours": [self.graph.describe(*pair) for pair in zip(posts.tolist(), cosines.tolist(), strict=True)]}
            for posts, cosines in output.linked
        ]

    def describe_contents(self) -> str:
        return (
            f"The checkpoint holds the id, label and embeddings of each of {len(self.graph.labels):,} training posts. "
            "A text's gist or a picture's subject can be recovered from those."
        )

    def _attach(self, new: NewPosts, projected: Tensor, slots: Tensor) -> Tensor:
        """The new posts' logits in the training graph with them added. Only the part that they can reach is run."""
        if not self.network.hops:
            return self.network(None, projected, slots)
        posts = self.graph.within(new.hits[1], self.network.hops)
        slots = torch.cat([self._one_hot(self._known_labels(posts)), slots])
        graph = self.graph.subgraph(posts, new)
        return self.network(graph, torch.cat([self._projected(posts), projected]), slots, first=len(posts))

    def _projected(self, posts: Tensor) -> Tensor:
        """X'W of these training posts. In inference each is computed once, for as long as the weights are unchanged."""

        def project(some: Tensor) -> Tensor:
            return self.network.project(self._stored_features(some), self._one_hot(self._known_labels(some)))

        if torch.is_grad_enabled() or torch.is_inference_mode_enabled():
            return project(posts)
        weights = [(parameter.data_ptr(), parameter._version) for parameter in self.network.parameters()]
        if self._projections is None or self._projections[0] != weights:
            nothing = project(posts[:0])
            table = nothing.new_empty(len(self.graph.labels), nothing.shape[1])
            self._projections = weights, table, torch.zeros_like(self.graph.is_pseudo)
        _, table, known = self._projections
        fresh = posts[~known[posts]]
        table[fresh], known[fresh] = project(fresh), True
        return table[posts]

    def _masked_loss(self, masking: Masking) -> Tensor:
        posts, masked, cut_off, _ = masking
        targets = torch.where(self.graph.is_pseudo[posts], UNLABELLED, self.graph.labels[posts].long())
        labels = self._one_hot(torch.where(masked, UNLABELLED, self._known_labels(posts)))
        nodes = self.network.project(self.dropout(self._stored_features(posts)), labels)
        graph = self.graph.subgraph(posts, cut_off=cut_off)
        return network_loss(self.network, graph, nodes, labels, targets, masking, self.config)

    def _known_labels(self, posts: Tensor) -> Tensor:
        """GLPN spreads true and pseudo labels; FCN-LP only ever reads the pseudo ones."""
        labels = self.graph.labels[posts].long()
        return labels.where(self.graph.is_pseudo[posts], UNLABELLED) if isinstance(self.network, FCN) else labels

    def _stored_features(self, posts: Tensor) -> Tensor:
        own = self.graph.feature_bits[posts].view(torch.float16) if len(self.graph.feature_bits) else None
        return self.node_features(self.graph.vectors, self.graph.ends[posts], own)

    def _own_features(self, features: dict[str, Tokens]) -> Tensor | None:
        """Rounded to fp16, as the training graph keeps them."""
        if "node" in features:
            return features["node"].values[features["node"].rows, 0].half()
        if self.config.feature_column:
            raise ValueError(f"this checkpoint needs node_features: the column {self.config.feature_column!r}")
        return None if self.student is None else self.student.eval()(features=features).pooler_output.half()

    def _read_inputs(self, inputs: dict[str, Any]) -> dict[str, Tokens]:
        names = {"node_features": self.config.feature_column, "pseudo_label": None, "pseudo_confidence": None}
        given = {names[name] or name: torch.as_tensor(inputs.pop(name)).tolist() for name in names if name in inputs}
        features = self.features_of_batch(**inputs)
        if given:
            posts = [dict(zip(given, values, strict=True)) for values in zip(*given.values(), strict=True)]
            features |= collate([self.read_extras(post, transductive=True) for post in posts], self.device)
        return features

    def _one_hot(self, labels: Tensor) -> Tensor:
        return (labels[:, None] == torch.arange(len(LABELS), device=labels.device)).to(self.dtype)
