from dataclasses import field
from typing import Any

from modeling_shared.detector.configuration_detector import DetectorConfig

LAYER_GROUPS = 3


class HMCANConfig(DetectorConfig):
    """The settings of `HMCANModel`.

    Args:
        views: of "text" and "image", those that the training posts had.
        hidden_size: d, the width of a token or region, and of the classifier's hidden layer.
        text_first_share: alpha, the weight of the transformer that reads the text first.
        feature_dropout: dropout on the projected tokens and regions.
    """

    model_type = "hmcan"
    model_module = "modeling_hmcan.modeling_hmcan"
    model_class = "HMCANModel"

    views: list[str] = field(default_factory=lambda: ["text", "image"])
    hidden_size: int = 768
    num_attention_heads: int = 12
    text_first_share: float = 0.7
    dropout: float = 0.1
    feature_dropout: float = 0.0

    def __post_init__(self, **kwargs: Any) -> None:
        if self.num_attention_heads < 1 or self.hidden_size % self.num_attention_heads:
            raise ValueError(f"{self.num_attention_heads} attention heads do not divide the width {self.hidden_size}")
        super().__post_init__(**kwargs)

    @property
    def layer_groups(self) -> int:
        return self.encoders.get("text", {}).get("layer_groups", 1)

    def features_for(self, has_text: bool, has_image: bool) -> list[str]:
        present = {"text": has_text, "image": has_image}
        return [view for view in self.views if present[view]]
