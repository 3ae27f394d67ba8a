"""Training GLPN-LLM and its comparisons on cached features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dataset_scripts.copies import copy_units, copy_weights, join, number_alike
from dataset_scripts.corpus import Row
from dataset_scripts.splits import draw_groups
from modeling_glpn.configuration_glpn import GLPNLLMConfig
from modeling_glpn.masked_loss import Masking
from modeling_glpn.modeling_glpn import GLPNLLMModel
from modeling_glpn.node_inputs import MODALITIES, embeddings_of, read_vector
from modeling_glpn.pseudo_labels import most_confident, read_verdict
from modeling_glpn.training_graph import TrainingGraph
from modeling_llm_mrd.modeling_llm_mrd import LLMMRDModel
from modeling_shared.encoders.feature_store import FeatureStore
from modeling_shared.encoders.features import collate
from modeling_shared.posts.post import UNLABELLED

from ..checkpoints import load_model
from ..evaluation.predictions import model_inputs, network_margins
from .encoder_references import add_encoders
from .graph_links import find_links, linked_groups
from .options import TrainingOptions
from .standardizing import fit_standardize
from .starting import start_from
from .task import draw_copies

UNSEEN_SHARE = 1 / 3
MAX_BATCHES_TOGETHER = 8
STANDARDIZING_SAMPLE = 20_000


class GraphTask:
    model_type = GLPNLLMConfig.model_type
    uses_unlabelled = True

    @staticmethod
    def build_model(rows: Sequence[Row], options: TrainingOptions) -> GLPNLLMModel:
        if options.init:
            return start_from(options, GLPNLLMModel)
        config = GLPNLLMConfig(**options.settings_for(GLPNLLMConfig))
        config.modalities = [name for name in MODALITIES if any(row.post().key(name) for row in rows)]
        student = _load_student(options.feature_model) if options.feature_model else None
        if student:
            config.student, config.max_text_tokens = _public_settings(student), student.config.max_text_tokens
            config.encoders = dict(student.config.encoders)
        add_encoders(config, options)
        if column := config.feature_column:
            if not any(column in row.columns for row in rows):
                raise ValueError(f"the dataset has no column {column!r}; store it with `prepare table --keep-column`")
            config.feature_size = len(
                read_vector(next(r.columns[column] for r in rows if column in r.columns), column, None)
            )
        model = GLPNLLMModel(config)
        if student and model.student:
            state = student.trained_state()
            model.student.requires_grad_(False).load_state_dict({key: state[key] for key in model.student.state_dict()})
            model.encoders.sources = student.encoders.sources
            model.encoders.sources.references = config.encoders
        return model

    def __init__(self, model: GLPNLLMModel, rows: Sequence[Row], store: FeatureStore, options: TrainingOptions) -> None:
        """`rows` are the training rows, and the only nodes of the graph: no other row's label is in reach."""
        self.model, self.store, self.options = model, store, options
        config = model.config
        features = collate(model_inputs(store, rows, with_wording=False))
        vectors, ends = embeddings_of(features, config.embedding_width)
        own = features["node"].values[features["node"].rows, 0] if "node" in features else torch.zeros(0)
        del features
        sides = [vectors[side[side >= 0].unique()] for side in ends.T if (side >= 0).any()]
        if not options.init:
            for standardize, values in zip(list[Any](model.standardize), [own] if len(own) else sides, strict=True):
                fit_standardize(
                    standardize, values[:: max(1, len(values) // STANDARDIZING_SAMPLE), None, : len(standardize.mean)]
                )
        del sides

        labels = torch.tensor([row.label for row in rows])
        verdicts = torch.tensor([read_verdict(row.columns if row.label == UNLABELLED else {}) for row in rows])
        pseudo = most_confident(verdicts, config.trusted_share(), config.seed)
        links = find_links(vectors.to(model.device), config.similarity_threshold).cpu()
        is_pseudo = pseudo != UNLABELLED
        tensors = {"ends": ends, "links": links, "labels": pseudo.where(is_pseudo, labels), "is_pseudo": is_pseudo}
        model.set_graph(TrainingGraph.of([row.id for row in rows], vectors, own, **tensors))

        self.units = copy_units(rows)
        # Linked by their pictures, or where they have none by their texts; and linked in any way.
        self.copies, by_text = linked_groups(ends, links, len(vectors))
        self.components = join(self.copies, by_text)
        self.unseen = np.zeros(len(rows), dtype=bool)
        if config.variant.startswith("fcn-lp"):
            groups = number_alike([row.event for row in rows]) if all(row.event for row in rows) else self.copies
            rng = np.random.default_rng(options.seed)
            self.unseen = draw_groups(labels.numpy(), copy_weights(rows), groups, UNSEEN_SHARE, rng)

    def plan_epoch(self, rng: np.random.Generator) -> np.ndarray:
        """Linked posts come together, so that a batch, which is cut from this order, keeps most of their edges."""
        posts = draw_copies(self.units, self.options.posts_per_image, rng, repeat=False)
        by_copies, by_component = (
            rng.permutation(len(self.units))[groups[posts]] for groups in (self.copies, self.components)
        )
        # Linked posts tend to share a label, so a huge component kept whole would teach one label for many steps.
        is_huge = np.bincount(by_component)[by_component] > MAX_BATCHES_TOGETHER * self.options.batch_size
        return posts[np.lexsort([by_copies, np.where(is_huge, by_copies, by_component)])]

    def loss(self, model: Any, rows: np.ndarray, rng: np.random.Generator) -> Tensor:
        return model(masking=self.draw_masking(rows, rng)).loss

    def draw_masking(self, rows: np.ndarray, rng: np.random.Generator) -> Masking:
        """The Global Random Mask; and besides it, whole groups of copies, which then stand alone as new posts do."""
        masked = rng.permutation(len(rows)) < max(1, round(self.model.config.mask_rate * len(rows)))
        _, groups = np.unique(self.copies[rows], return_inverse=True)
        cut_off = (rng.random(len(rows)) < self.options.group_mask_rate)[groups]
        arrays = (rows, masked | cut_off, cut_off, self.unseen[rows])
        return Masking(*(torch.from_numpy(array).to(self.model.device) for array in arrays))

    def margins(self, rows: Sequence[Row], transductive: bool = False) -> np.ndarray:
        return network_margins(self.store, rows, transductive=transductive)


def _load_student(name: str) -> LLMMRDModel:
    student = load_model(name)
    if not isinstance(student, LLMMRDModel):
        raise ValueError(f"--feature_model must be an LLM-MRD checkpoint, and {name} is {student.config.model_type}")
    return student


def _public_settings(student: LLMMRDModel) -> dict[str, Any]:
    """Its own fields only: the whole config would also hold the path that it was loaded from."""
    settings = student.config.to_dict()
    return {name: settings[name] for name in ("encoders", *type(student.config).__annotations__)}
