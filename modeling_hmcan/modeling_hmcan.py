from typing import Any

import torch
from torch import Tensor, nn

from modeling_shared.detector.modeling_detector import DetectorModel, DetectorOutput, cross_entropy
from modeling_shared.detector.standardize import Standardize
from modeling_shared.encoders.features import Tokens

from .configuration_hmcan import HMCANConfig
from .contextual_attention import ContextualTransformer


class HMCANModel(DetectorModel):
    """Shengsheng Qian, Jinguang Wang, Jun Hu, Quan Fang and Changsheng Xu (2021), "Hierarchical Multi-modal
    Contextual Attention Network for Fake News Detection".

        S_g    = text    = the sum of BERT's layers in group g,  g = 1, 2, 3
        O      = regions = ResNet-50's last feature map
        C_g    = context = alpha Contextual(S_g, O) + (1 - alpha) Contextual'(O, S_g)
        logits = MLP(C_1 (+) C_2 (+) C_3),  trained by CE

    `pooler_output` is the MLP's hidden layer.
    """

    config_class = HMCANConfig

    def __init__(self, config: HMCANConfig) -> None:
        super().__init__(config)
        size = config.hidden_size
        groups = {"text": config.layer_groups, "image": 1}
        self.standardize = nn.ModuleDict({view: Standardize(config.width_of(view)) for view in config.views})
        self.project = nn.ModuleDict(
            {view: nn.Linear(config.width_of(view) // groups[view], size) for view in config.views}
        )
        self.norm = nn.LayerNorm(size)
        self.feature_dropout = nn.Dropout(config.feature_dropout)
        self.text_first = ContextualTransformer(config)
        self.image_first = ContextualTransformer(config)
        self.hidden = nn.Sequential(nn.Linear(2 * size * config.layer_groups, size), nn.ReLU())
        self.classifier = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(size, 2))
        self.post_init()

    def classify(self, features: dict[str, Tokens], labels: Tensor | None) -> DetectorOutput:
        alpha = self.config.text_first_share
        (regions,) = self._project(features, "image", groups=1)
        read_regions = self.image_first.read_alone(regions) if regions else None
        contexts = []
        for text in self._project(features, "text", self.config.layer_groups):
            terms = []
            if text:
                terms.append(alpha * self.text_first(self.text_first.read_alone(text), regions))
            if read_regions:
                terms.append((1 - alpha) * self.image_first(read_regions, text))
            contexts.append(torch.stack(terms).sum(0))
        hidden = self.hidden(torch.cat(contexts, dim=1))
        logits = self.classifier(hidden)
        loss = None if labels is None else cross_entropy(logits, labels, self.config).mean()
        return DetectorOutput(loss=loss, pooler_output=hidden, **self.calibrated_outputs(logits, features))

    def explain(self, output: Any) -> list[dict[str, Any]]:
        return [{} for _ in output.logits]

    def _project(self, features: dict[str, Tokens], view: str, groups: int) -> list[Tokens | None]:
        """For each group of layers, the tokens at the model's width; None where no post has this view."""
        if view not in features:
            return [None] * groups
        tokens = features[view]
        if view == "image":  # The first is the whole picture's, and no region.
            tokens = tokens._replace(values=tokens.values[:, 1:], mask=tokens.mask[:, 1:])
        by_group = self.standardize[view](tokens.values).chunk(groups, dim=-1)
        projected = [self.feature_dropout(self.norm(self.project[view](values))) for values in by_group]
        return [tokens._replace(values=values) for values in projected]
