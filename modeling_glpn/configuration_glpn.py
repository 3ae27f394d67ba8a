from dataclasses import field
from typing import Any

from modeling_llm_mrd.configuration_llm_mrd import view_features
from modeling_shared.detector.configuration_detector import DetectorConfig

VARIANTS = ("glpn-llm", "glpn", "fcn", "fcn-lp", "fcn-lp-llm", "llm")


class GLPNLLMConfig(DetectorConfig):
    """The settings of `GLPNLLMModel`.

    Args:
        variant: the paper's model, or one of its comparisons. Those that end in "llm" read pseudo labels.
        modalities: those that the training posts had.
        student: the config of an LLM-MRD or HMCAN model, whose `pooler_output` is then the node features.
        feature_column, feature_size: a column of the user's own vectors, which are then the node features.
        similarity_threshold: theta.
        mask_rate: rho, of the Global Random Mask.
        pseudo_label_share: how many of the LLM's verdicts are used, from the most confident down.
        seed: breaks ties in confidence.
        graph_shapes: of the training graph's tensors; set with them by `GLPNLLMModel.set_graph`.
    """

    model_type = "glpn_llm"
    model_module = "modeling_glpn.modeling_glpn"
    model_class = "GLPNLLMModel"

    variant: str = "glpn-llm"
    modalities: list[str] = field(default_factory=lambda: ["text", "image"])
    student: dict[str, Any] | None = None
    feature_column: str | None = None
    feature_size: int | None = None
    hidden_size: int = 512
    similarity_threshold: float = 0.95
    mask_rate: float = 0.5
    pseudo_label_share: float = 0.05
    dropout: float = 0.5
    feature_dropout: float = 0.2
    seed: int = 0
    graph_shapes: dict[str, list[int]] = field(default_factory=dict)

    def __post_init__(self, **kwargs: Any) -> None:
        if self.variant not in VARIANTS:
            raise ValueError(f"unknown variant {self.variant}; the variants are {', '.join(VARIANTS)}")
        if not (0 < self.similarity_threshold < 1 and 0 < self.mask_rate <= 1 and 0 <= self.pseudo_label_share <= 1):
            raise ValueError("need 0 < similarity_threshold < 1, 0 < mask_rate <= 1 and 0 <= pseudo_label_share <= 1")
        super().__post_init__(**kwargs)

    @property
    def reads_verdicts(self) -> bool:
        return self.variant.endswith("llm")

    def trusted_share(self, pseudo_label_share: float | None = None) -> float:
        """The share of the LLM's verdicts that this variant uses."""
        if self.variant == "llm":
            return 1.0
        if not self.reads_verdicts:
            return 0.0
        return self.pseudo_label_share if pseudo_label_share is None else pseudo_label_share

    @property
    def embedding_width(self) -> int:
        return max(self.width_of(f"clip_{modality}") for modality in self.modalities)

    def features_for(self, has_text: bool, has_image: bool) -> list[str]:
        present = {"text": has_text, "image": has_image}
        features = [f"clip_{modality}" for modality in self.modalities if present[modality]]
        if not features or not self.student:
            return features
        student_features = view_features(self.student["views"], has_text, has_image)
        if not student_features:
            return []
        return list(dict.fromkeys(features + student_features))
