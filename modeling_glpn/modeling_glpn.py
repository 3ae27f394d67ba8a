from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from modeling_hmcan.modeling_hmcan import HMCANModel
from modeling_llm_mrd.modeling_llm_mrd import LLMMRDModel
from modeling_shared.detector.modeling_detector import DetectorModel, DetectorOutput, cross_entropy
from modeling_shared.detector.standardize import Standardize
from modeling_shared.encoders.features import Tokens, collate
from modeling_shared.posts.post import LABELS, UNLABELLED

from .configuration_glpn import GLPNLLMConfig
from .masked_loss import Masking, network_loss
from .networks import FCN, LabelPropagation, make_network
from .node_inputs import MODALITIES, embeddings_of, extras_of, posts_of_columns, vector_per_post
from .pseudo_labels import most_confident
from .similarity import VectorIndex
from .training_graph import NewPosts, TrainingGraph
from .viral_posts import VIRAL_DEGREE, logits_beside_viral, viral_messages

PROJECTED_PER_STEP = 4096
NEIGHBOURS_SHOWN = 10
FEATURE_MODELS = {model.config_class.model_type: model for model in (LLMMRDModel, HMCANModel)}


@dataclass
class GLPNLLMOutput(DetectorOutput):
    """
    Args:
        linked: for each post, the training posts that it has an edge to, nearest first, and their cosines.
        pooler_output: each post's own projection X'W, before any propagation.
    """

    linked: list[tuple[Tensor, Tensor]] | None = None


@dataclass
class ProjectionCache:
    weights: list[tuple[int, int]]  # The address and version of each parameter that the table was made with.
    table: Tensor  # (training posts, width): X'W
    is_filled: Tensor  # (training posts,)
    viral_messages: Tensor | None = None


class GLPNLLMModel(DetectorModel):
    """GLPN-LLM, the Global Label Propagation Network with LLM-based Pseudo Labeling, from Shuguo Hu, Jun Hu and
    Huaiwen Zhang (2025), "Synergizing LLMs with Global Label Propagation for Multimodal Fake News Detection".

        x_i    = node_features = t_i (+) v_i                                                 (1)
        y'_i   = one_hot       = m_i * onehot(true label, or confident pseudo label; else 0) (5-7)
        x'_i W = projected     = (x_i (+) y'_i) W                                            (2)
        logits = network(graph, projected) = GCN(A, X'),  trained by CE on the `masked` nodes, where m_i = 0

    The checkpoint carries its training graph. A new post is attached to it alone; with `transductive` the posts
    of a call are also linked to one another, and the most confident of their pseudo labels join the graph.
    """

    config_class = GLPNLLMConfig
    output_class = GLPNLLMOutput
    has_graph = True

    def __init__(self, config: GLPNLLMConfig) -> None:
        super().__init__(config)
        self.student = _build_student(config.student) if config.student else None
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
        self._projections: ProjectionCache | None = None
        self.post_init()

    def set_graph(self, graph: TrainingGraph) -> None:
        self.graph = graph.to(self.device)
        self.config.graph_shapes = graph.shapes()
        self._projections = None

    def train(self, mode: bool = True) -> "GLPNLLMModel":
        if mode:
            self._projections = None
        return super().train(mode)

    def classify(
        self,
        features: dict[str, Tokens],
        labels: Tensor | None,
        transductive: bool = False,
        pseudo_label_share: float | None = None,
        masking: Masking | None = None,
        **columns: Tensor,
    ) -> GLPNLLMOutput:
        """Score new posts, or with `masking` take a training step's loss.

        Args:
            labels: they are targets, and never enter the graph.
            pseudo_label_share: in place of the config's.
            masking: take the loss of a training step on the graph's own posts instead.
            columns: may hold `node_features` (posts, feature_size), and `pseudo_label` and `pseudo_confidence`.
        """
        if masking is not None:
            return GLPNLLMOutput(loss=self._masked_loss(masking))
        # Which posts are linked must not depend on the precision that training happens to use.
        with torch.autocast(self.device.type, enabled=False):
            if posts := posts_of_columns(columns, self.config):
                features = features | collate(
                    [self.read_extras(post, transductive=True) for post in posts], self.device
                )
            return self._score(features, labels, transductive, self.config.trusted_share(pseudo_label_share))

    def node_features(self, vectors: Tensor, embedding_ids: Tensor, custom: Tensor | None) -> Tensor:
        """x_i, standardised: the `custom` features, or t_i (+) v_i with zeros for what a post lacks."""
        if custom is not None:
            return self.standardize[0](custom)
        parts = []
        for modality, standardize in zip(self.config.modalities, list[Any](self.standardize), strict=True):
            ids = embedding_ids[:, MODALITIES.index(modality)]
            width = len(standardize.mean)
            parts.append(standardize(vectors[ids, :width]).masked_fill(ids[:, None] < 0, 0))
        return torch.cat(parts, dim=1)

    def read_extras(self, post: Mapping[str, Any], transductive: bool) -> dict[str, Tensor]:
        return extras_of(post, self.config, transductive)

    @torch.no_grad()
    def condense(self, posts: list[dict[str, Tensor]]) -> list[dict[str, Tensor]]:
        if self.student is None or not posts:
            return posts
        nodes = self.student.eval()(features=collate(posts, self.device)).pooler_output
        condensed = []
        for post, node in zip(posts, nodes, strict=True):
            kept = {name: value for name, value in post.items() if name not in MODALITIES}
            condensed.append({**kept, "node": node[None]})
        return condensed

    def explain(self, output: Any) -> list[dict[str, Any]]:
        explanations = []
        for posts, cosines in output.linked:
            pairs = zip(posts.tolist(), cosines.tolist(), strict=True)
            explanations.append({"neighbours": [self.graph.describe(post, cosine) for post, cosine in pairs]})
        return explanations

    def describe_contents(self) -> str:
        return (
            f"The checkpoint holds the id, label and embeddings of each of {len(self.graph.labels):,} training posts. "
            "A text's gist or a picture's subject can be recovered from those."
        )

    def features_of_batch(self, *args: Any, **inputs: Any) -> dict[str, Tokens]:
        with torch.autocast(self.device.type, enabled=False):  # As in `classify`.
            return super().features_of_batch(*args, **inputs)

    def _score(
        self, features: dict[str, Tokens], labels: Tensor | None, transductive: bool, trusted_share: float
    ) -> GLPNLLMOutput:
        vectors, embedding_ids = embeddings_of(features, self.config.embedding_width)
        x = self.node_features(vectors, embedding_ids, self._custom_features(features))
        pseudo_labels = torch.full_like(embedding_ids[:, 0], UNLABELLED)
        if "verdict" in features and (transductive or self.config.variant == "llm"):
            pseudo_labels = most_confident(vector_per_post(features["verdict"]), trusted_share, self.config.seed)
        one_hot = self._one_hot(pseudo_labels)
        projected = self.network.project(x, one_hot)

        threshold = self.config.similarity_threshold
        hits = self.graph.index.search(vectors, threshold)
        new = NewPosts(vectors, embedding_ids, links=hits.new_zeros(2, 0), hits=hits)
        logits = self.network(None, projected, one_hot)  # As if no post had an edge.
        no_neighbours = (embedding_ids.new_zeros(0), projected.new_zeros(0))
        linked = [no_neighbours] * len(projected)
        for i, post in new.each_linked():
            linked[i] = self.graph.nearest(post, NEIGHBOURS_SHOWN)
            if not transductive:
                post_logits = self._attach_one(post, projected[[i]], one_hot[[i]])
                logits = logits.index_put([embedding_ids.new_tensor([i])], post_logits)
        if transductive:
            new = new._replace(links=VectorIndex(vectors).links(threshold))
            logits = self._attach(new, projected, one_hot)

        loss = None if labels is None else cross_entropy(logits, labels, self.config).mean()
        calibrated = self.calibrated_outputs(logits, features)
        return GLPNLLMOutput(loss=loss, linked=linked, pooler_output=projected, **calibrated)

    def _attach_one(self, post: NewPosts, projected: Tensor, one_hot: Tensor) -> Tensor:
        neighbours = self.graph.k_hop_posts(post.hits[1], 1)
        is_beside_viral = self.graph.degrees[neighbours].max() >= VIRAL_DEGREE
        if not (is_beside_viral and isinstance(self.network, LabelPropagation) and _can_cache()):
            return self._attach(post, projected, one_hot)
        cache = self._current_cache()
        parts = (self.network, self.graph, self._filled_table)
        if cache.viral_messages is None:
            cache.viral_messages = viral_messages(*parts)
        return logits_beside_viral(*parts, cache.viral_messages, neighbours, projected)

    def _attach(self, new: NewPosts, projected: Tensor, one_hot: Tensor) -> Tensor:
        """The new posts' logits in the training graph with them added. Only the part that they can reach is run."""
        if not self.network.hops:
            return self.network(None, projected, one_hot)
        posts = self.graph.k_hop_posts(new.hits[1], self.network.hops)
        graph = self.graph.subgraph_with(posts, new)
        one_hot = torch.cat([self._one_hot(self._known_labels(posts)), one_hot])
        projected = torch.cat([self._project_cached(posts), projected])
        return self.network(graph, projected, one_hot, first=len(posts))

    def _project(self, posts: Tensor) -> Tensor:
        """X'W of these training posts."""
        one_hot = self._one_hot(self._known_labels(posts))
        return self.network.project(self._stored_features(posts), one_hot)

    def _project_cached(self, posts: Tensor) -> Tensor:
        """As `_project`. In inference each post is computed once, for as long as the weights are unchanged."""
        return self._filled_table(posts)[posts] if _can_cache() else self._project(posts)

    def _filled_table(self, posts: Tensor) -> Tensor:
        cache = self._current_cache()
        for missing in posts[~cache.is_filled[posts]].split(PROJECTED_PER_STEP):
            cache.table[missing] = self._project(missing)
            cache.is_filled[missing] = True
        return cache.table

    def _current_cache(self) -> ProjectionCache:
        weights = [(parameter.data_ptr(), parameter._version) for parameter in self.network.parameters()]
        if self._projections is None or self._projections.weights != weights:
            empty = self._project(self.graph.degrees[:0].long())  # For the width and dtype.
            table = empty.new_empty(len(self.graph.labels), empty.shape[1])
            self._projections = ProjectionCache(weights, table, torch.zeros_like(self.graph.is_pseudo))
        return self._projections

    def _masked_loss(self, masking: Masking) -> Tensor:
        posts = masking.posts
        visible_labels = torch.where(masking.masked, UNLABELLED, self._known_labels(posts))
        one_hot = self._one_hot(visible_labels)
        x = self.dropout(self._stored_features(posts))
        projected = self.network.project(x, one_hot)
        graph = self.graph.subgraph(posts, masking.cut_off)
        return network_loss(self.network, graph, projected, one_hot, masking, self.config)

    def _known_labels(self, posts: Tensor) -> Tensor:
        """The labels that the network may read: true and pseudo ones for GLPN, only the pseudo ones for FCN-LP."""
        labels = self.graph.labels[posts].long()
        if isinstance(self.network, FCN):
            return labels.where(self.graph.is_pseudo[posts], UNLABELLED)
        return labels

    def _stored_features(self, posts: Tensor) -> Tensor:
        """x_i of these training posts."""
        custom = None
        if len(self.graph.feature_bits):
            custom = self.graph.feature_bits[posts].view(torch.float16)
        return self.node_features(self.graph.vectors, self.graph.ends[posts], custom)

    def _custom_features(self, features: dict[str, Tokens]) -> Tensor | None:
        """Node features from a column or the student, if any. Rounded to fp16, as the training graph keeps them."""
        if "node" in features:
            return vector_per_post(features["node"]).half()
        if self.config.feature_column:
            raise ValueError(f"this checkpoint needs node_features: the column {self.config.feature_column!r}")
        if self.student is None:
            return None
        return self.student.eval()(features=features).pooler_output.half()

    def _one_hot(self, labels: Tensor) -> Tensor:
        """(posts, 2), all zero for an unlabelled post."""
        classes = torch.arange(len(LABELS), device=labels.device)
        return (labels[:, None] == classes).to(self.dtype)


def _can_cache() -> bool:
    return not (torch.is_grad_enabled() or torch.is_inference_mode_enabled())


def _build_student(settings: dict[str, Any]) -> DetectorModel:
    model_class = FEATURE_MODELS[settings.get("model_type", "llm_mrd")]  # Formats 1 to 3 name none.
    return model_class(model_class.config_class(**settings))
