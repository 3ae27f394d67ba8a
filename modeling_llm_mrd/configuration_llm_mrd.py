from dataclasses import field
from typing import Any

from modeling_shared.detector.configuration_detector import DetectorConfig
from modeling_shared.posts.post import VIEWS

DISTILLATION_LOSSES = ("kl", "cosine", "contrastive")
VIEW_ENCODERS = {"text": "text", "image": "image", "cross": "clip"}
VIEW_FEATURES = {"text": ("text",), "image": ("image",), "cross": ("clip_text", "clip_image")}


class LLMMRDConfig(DetectorConfig):
    """The settings of `LLMMRDModel`.

    Args:
        views: the views that the student has.
        distilled_views: the views whose term L_dv (equation 6) is in the loss.
        use_attention: False puts a plain mean in place of every attention.
        use_product: add the product of the two embeddings to the cross view, which the paper does not.
        hidden_size: d, the width of a view.
        calibration_size: the hidden width of each correction MLP.
        teacher_size: the width of the reasoning embeddings.
        distillation_loss: the distance to the teacher in equation 6; the paper's is "kl".
        distillation_weight: lambda, in equation 11.
        kl_weight: alpha, in equation 6.
        kl_temperature: tau, in equation 6.
        feature_dropout: dropout on what the views read from the encoders.
    """

    model_type = "llm_mrd"
    model_module = "modeling_llm_mrd.modeling_llm_mrd"
    model_class = "LLMMRDModel"

    views: list[str] = field(default_factory=lambda: list(VIEWS))
    distilled_views: list[str] = field(default_factory=lambda: list(VIEWS))
    use_attention: bool = True
    use_product: bool = True
    hidden_size: int = 384
    num_attention_heads: int = 12
    calibration_size: int = 128
    teacher_size: int = 384
    distillation_loss: str = "kl"
    distillation_weight: float = 0.5
    kl_weight: float = 0.5
    kl_temperature: float = 2.0
    dropout: float = 0.2
    feature_dropout: float = 0.2

    def __post_init__(self, **kwargs: Any) -> None:
        if unknown := {*self.views, *self.distilled_views} - set(VIEWS):
            raise ValueError(f"unknown view {', '.join(sorted(unknown))}; the views are {', '.join(VIEWS)}")
        if self.distillation_loss not in DISTILLATION_LOSSES:
            raise ValueError(f"distillation_loss is one of {', '.join(DISTILLATION_LOSSES)}")
        if not self.views:
            raise ValueError("the student needs at least one view")
        if self.num_attention_heads < 1 or self.hidden_size % self.num_attention_heads:
            raise ValueError(f"{self.num_attention_heads} attention heads do not divide the width {self.hidden_size}")
        if not 0 <= self.kl_weight <= 1 or self.kl_temperature <= 0 or self.distillation_weight < 0:
            raise ValueError("need 0 <= kl_weight <= 1, kl_temperature > 0 and distillation_weight >= 0")
        self.views = [view for view in VIEWS if view in self.views]
        super().__post_init__(**kwargs)

    def features_for(self, has_text: bool, has_image: bool) -> list[str]:
        return view_features(self.views, has_text, has_image)


def view_features(views: list[str], has_text: bool, has_image: bool) -> list[str]:
    """The features that these views read from such a post. The cross view needs a text and an image."""
    present = {"text": has_text, "image": has_image, "cross": has_text and has_image}
    return [name for view in views if present[view] for name in VIEW_FEATURES[view]]
