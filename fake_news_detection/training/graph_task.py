"""Training GLPN-LLM and its comparisons on cached features."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dataset_scripts.copies import copy_units, copy_weights, join, number_alike
from dataset_scripts.corpus import Row
from dataset_scripts.splits import draw_groups
from modeling_glpn.configuration_glpn import GLPNLLMConfig
from modeling_glpn.masked_loss import Masking
from modeling_glpn.modeling_glpn import FEATURE_MODELS, GLPNLLMModel
from modeling_glpn.node_inputs import MODALITIES, read_vector
from modeling_glpn.pseudo_labels import most_confident
from modeling_glpn.training_graph import TrainingGraph
from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.detector.verdicts import read_verdict
from modeling_shared.encoders.feature_store import FeatureStore
from modeling_shared.posts.post import UNLABELLED

from ..checkpoints import load_model
from ..evaluation.predictions import HeldOut, join_margins, model_inputs, network_margins, raw_margins
from ..trust.scaling import Targets
from .graph_links import find_links, linked_groups
from .options import TrainingOptions
from .rows.sampling import draw_copies
from .standardizing import fit_standardize
from .starting import add_encoders, start_from

CANDIDATE_SHARES = (0.0, 0.3, 0.6, 1.0)
UNSEEN_SHARE = 1 / 3
MAX_BATCHES_TOGETHER = 8
STANDARDIZING_SAMPLE = 20_000
ROWS_PER_STEP = 10_000


class GraphTask:
    model_type = GLPNLLMConfig.model_type
    uses_unlabelled = True

    @staticmethod
    def build_model(rows: Sequence[Row], options: TrainingOptions) -> GLPNLLMModel:
        """A GLPN with no graph yet, for the modalities that these rows have."""
        if options.init:
            return start_from(options, GLPNLLMModel)
        config = GLPNLLMConfig(**options.settings_for(GLPNLLMConfig))
        config.modalities = [name for name in MODALITIES if any(row.post().key(name) for row in rows)]
        student = _load_student(options.feature_model) if options.feature_model else None
        if student:
            config.student = _public_settings(student)
            config.max_text_tokens = student.config.max_text_tokens
            config.encoders = dict(student.config.encoders)
        add_encoders(config, options)
        if config.feature_column:
            config.feature_size = _column_width(rows, config.feature_column)
        model = GLPNLLMModel(config)
        if student and model.student:
            state = student.trained_state()
            model.student.requires_grad_(False)
            model.student.load_state_dict({key: state[key] for key in model.student.state_dict()})
            model.encoders.sources = student.encoders.sources
            model.encoders.sources.references = config.encoders
        return model

    def __init__(self, model: GLPNLLMModel, rows: Sequence[Row], store: FeatureStore, options: TrainingOptions) -> None:
        """Build the model's graph. Its only nodes are `rows`, the training rows, so no other label can leak in."""
        self.model = model
        self.store = store
        self.options = options
        config = model.config
        vectors, ends, node_features = _graph_inputs(store, rows, config.embedding_width)
        if not options.init:
            _fit_standardizers(model, vectors, ends, node_features)

        labels = torch.tensor([row.label for row in rows])
        verdicts = torch.tensor([read_verdict(row.columns if row.label == UNLABELLED else {}) for row in rows])
        pseudo_labels = most_confident(verdicts, config.trusted_share(), config.seed)
        node_labels = torch.where(pseudo_labels != UNLABELLED, pseudo_labels, labels)
        is_pseudo = (pseudo_labels != UNLABELLED) | torch.tensor([row.is_guess for row in rows])
        links = find_links(vectors.to(model.device), config.similarity_threshold).cpu()
        tensors = {"ends": ends, "links": links, "labels": node_labels, "is_pseudo": is_pseudo}
        model.set_graph(TrainingGraph.of([row.id for row in rows], vectors, node_features, **tensors))

        self.targets = labels.numpy()
        self.chances = np.array([row.weight if row.is_guess else 1 for row in rows])
        self.units = copy_units(rows)
        # Linked by their pictures, or where they have none by their texts; and linked in any way.
        self.copies, by_text = linked_groups(ends, links, len(vectors))
        self.components = join(self.copies, by_text)
        self.unseen = np.zeros(len(rows), dtype=bool)
        if config.variant.startswith("fcn-lp"):
            has_events = all(row.event for row in rows)
            groups = number_alike([row.event for row in rows]) if has_events else self.copies
            rng = np.random.default_rng(options.seed)
            self.unseen = draw_groups(labels.numpy(), copy_weights(rows), groups, UNSEEN_SHARE, rng)

    def plan_epoch(self, rng: np.random.Generator) -> np.ndarray:
        """An epoch's rows, with linked posts together, so that a batch cut from this order keeps most edges."""
        posts = draw_copies(self.units, self.options.posts_per_image, rng, repeat=False)
        if self.chances.min() < 1:  # People's labels outweigh the teacher's.
            posts = posts[rng.random(len(posts)) < self.chances[posts]]
        # Each group gets a random rank, and posts are sorted by the ranks of their groups.
        by_copies = rng.permutation(len(self.units))[self.copies[posts]]
        by_component = rng.permutation(len(self.units))[self.components[posts]]
        # Linked posts tend to share a label, so a huge component kept whole would teach one label for many steps.
        component_sizes = np.bincount(by_component)[by_component]
        is_huge = component_sizes > MAX_BATCHES_TOGETHER * self.options.batch_size
        first_key = np.where(is_huge, by_copies, by_component)
        return posts[np.lexsort([by_copies, first_key])]

    def loss(self, model: nn.Module, rows: np.ndarray, rng: np.random.Generator) -> Tensor:
        return model(masking=self.draw_masking(rows, rng)).loss

    def draw_masking(self, rows: np.ndarray, rng: np.random.Generator) -> Masking:
        """Draw the Global Random Mask, and also mask whole groups of copies, which then stand alone as new posts do."""
        masked_count = max(1, round(self.model.config.mask_rate * len(rows)))
        masked = rng.permutation(len(rows)) < masked_count
        _, groups = np.unique(self.copies[rows], return_inverse=True)
        is_group_cut_off = rng.random(len(rows)) < self.options.group_mask_rate
        cut_off = is_group_cut_off[groups]
        arrays = (rows, masked | cut_off, cut_off, self.unseen[rows], self.targets[rows])
        return Masking(*(torch.from_numpy(array).to(self.model.device) for array in arrays))

    def margins(self, rows: Sequence[Row], transductive: bool = False) -> np.ndarray:
        return network_margins(self.store, rows, transductive=transductive)


def choose_pseudo_label_share(validation: Sequence[HeldOut], stores: Sequence[FeatureStore]) -> None:
    """Give the stores' models the share of verdicts with which transductive scoring does best on validation."""
    config = stores[-1].model.config
    if config.variant != "glpn-llm":
        return
    targets = Targets.of([row for part in validation for row in part.rows])

    def loss(share: float) -> float:
        parts = [raw_margins(store, rows, transductive=True, pseudo_label_share=share) for store, rows in validation]
        log_odds = config.calibration.log_odds(join_margins(parts)).numpy()
        return round(targets.cross_entropy(log_odds) / targets.weights.sum(), 3)

    best = min([config.pseudo_label_share, *CANDIDATE_SHARES], key=loss)  # A tie keeps the paper's.
    for store in stores:
        store.model.config.pseudo_label_share = best


def _graph_inputs(store: FeatureStore, rows: Sequence[Row], width: int) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct embeddings, each post's two indices into them, and its own node features (empty if none)."""
    # By identity, as `collate` tells them apart. A batch of them all would copy every embedding three times.
    distinct: list[dict[int, tuple[int, Tensor]]] = [{} for _ in MODALITIES]
    ends = np.full((len(rows), len(MODALITIES)), -1)
    nodes = []
    for start in range(0, len(rows), ROWS_PER_STEP):
        posts = model_inputs(store, rows[start : start + ROWS_PER_STEP], with_wording=False)
        nodes += [post["node"].half() for post in posts if "node" in post]
        for side, (modality, seen) in enumerate(zip(MODALITIES, distinct, strict=True)):
            for row, post in enumerate(posts, start):
                if (embedding := post.get(f"clip_{modality}")) is not None:
                    ends[row, side], _ = seen.setdefault(id(embedding), (len(seen), embedding))
    texts, images = distinct
    ends[ends[:, 1] >= 0, 1] += len(texts)
    vectors = torch.zeros(len(texts) + len(images), width, dtype=torch.float16)
    for row, (_, embedding) in enumerate(chain(texts.values(), images.values())):
        vectors[row, : embedding.shape[1]] = embedding[0]
    return vectors, torch.from_numpy(ends), torch.cat(nodes) if nodes else torch.zeros(0)


def _fit_standardizers(model: GLPNLLMModel, vectors: Tensor, ends: Tensor, node_features: Tensor) -> None:
    """Fit them to the posts' own node features, or else to the distinct embeddings of each modality."""
    if len(node_features):
        inputs = [_sample(node_features)]
    else:
        indices_of = dict(zip(MODALITIES, ends.T, strict=True))
        used_indices = [indices_of[modality].unique() for modality in model.config.modalities]
        inputs = [vectors[_sample(indices[indices >= 0])] for indices in used_indices]
    for standardize, values in zip(list[Any](model.standardize), inputs, strict=True):
        width = len(standardize.mean)
        fit_standardize(standardize, values[:, None, :width])


def _sample(values: Tensor) -> Tensor:
    return values[:: max(1, len(values) // STANDARDIZING_SAMPLE)]


def _column_width(rows: Sequence[Row], column: str) -> int:
    for row in rows:
        if column in row.columns:
            return len(read_vector(row.columns[column], column, None))
    raise ValueError(f"the dataset has no column {column!r}; store it with `prepare table --keep-column`")


def _load_student(name: str) -> DetectorModel:
    student = load_model(name)
    if student.config.model_type not in FEATURE_MODELS:
        raise ValueError(
            f"--feature_model must be an LLM-MRD or HMCAN checkpoint, and {name} is {student.config.model_type}"
        )
    return student


def _public_settings(student: DetectorModel) -> dict[str, Any]:
    """The fields that are the student's own. The whole config would also hold the path that it was loaded from."""
    settings = student.config.to_dict()
    return {name: settings[name] for name in ("model_type", "encoders", *type(student.config).__annotations__)}
