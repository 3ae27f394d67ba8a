from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from modeling_shared.detector.modeling_detector import DetectorModel, DetectorOutput, cross_entropy
from modeling_shared.encoders.features import FEATURES, Tokens, source_of

from .calibration import ViewCalibration
from .configuration_llm_mrd import VIEW_ENCODERS, VIEW_FEATURES, LLMMRDConfig
from .fusion import Fusion
from .losses import branch_loss, distillation_loss
from .views import CrossView, TokenView


@dataclass
class LLMMRDOutput(DetectorOutput):
    """
    Args:
        loss: L_total, when labels were given.
        pooler_output: F_final, (posts, d).
        view_logits: (posts, views, 2), from each view alone before calibration, in the order of `config.views`.
        view_mask: (posts, views), False where a post lacks the view.
        fusion_shares: (posts, views), the fusion's attention.
        correction_norms: (posts, views), the length of each correction d_v.
        view_norms: (posts, views), the length of each view f_v.
        corrected_logits: (posts, views, 2), from each view after its correction; trained for distilled views only.
        losses: the terms of `loss`, unweighted: "final", "branch" and "distill_<view>".
    """

    view_logits: Tensor | None = None
    view_mask: Tensor | None = None
    fusion_shares: Tensor | None = None
    correction_norms: Tensor | None = None
    losses: dict[str, Tensor] | None = None
    view_norms: Tensor | None = None
    corrected_logits: Tensor | None = None


class LLMMRDModel(DetectorModel):
    """The student of Weilin Zhou, Shanwen Tan, Enhao Gu and Yurong Qian (2026), "LLM-MRD: LLM-Guided Multi-View
    Reasoning Distillation for Fake News Detection".

        f_v     = views      = View_v(post),  v in {text, image, cross}                        (1-3)
        f^_v    = calibrated = f_v + MLP_v(concat(f_text, f_image, f_cross))                   (4, 5)
        F_final = fused      = CrossAttention(mean_v f^_v, {f^_v}, {f^_v})                     (7, 8, 12)
        L_total = loss       = CE(classifier(F_final), y) + L_branch + lambda sum_v L_dv       (6, 9-11)

    A view that a post lacks is zero in the concatenation, and absent from the fusion and the losses.
    """

    config_class = LLMMRDConfig
    output_class = LLMMRDOutput

    def __init__(self, config: LLMMRDConfig) -> None:
        super().__init__(config)
        size = config.hidden_size
        self.views = nn.ModuleDict()
        readable = {name for name, feature in FEATURES.items() if feature.encoder in config.encoders}
        for view in config.views:
            needed = {source_of(name, config.encoders) for name in VIEW_FEATURES[view]}
            if not needed <= readable:
                raise ValueError(f'the {view} view needs config.encoders["{VIEW_ENCODERS[view]}"]')
            self.views[view] = CrossView(config) if view == "cross" else TokenView(config.width_of(view), config)
        self.calibration = ViewCalibration(config)
        self.fusion = Fusion(config)
        self.dropout = nn.Dropout(config.dropout)
        self.classifier = nn.Linear(size, 2)
        self.branch_classifiers = nn.ModuleList(nn.Linear(size, 2) for _ in config.views)
        self.calibrated_classifiers = nn.ModuleList(nn.Linear(size, 2) for _ in config.views)
        # Used in the loss only, for an embedder of another width.
        self.to_teacher = nn.ModuleList(
            nn.Identity() if config.teacher_size == size else nn.Linear(size, config.teacher_size) for _ in config.views
        )
        self.post_init()

    def classify(
        self, features: dict[str, Tokens], labels: Tensor | None, teacher: dict[str, Tensor] | None = None
    ) -> LLMMRDOutput:
        """`teacher` has, for each view, the standardised reasoning embeddings f'_v (posts, teacher_size), with NaN
        where a post has none. They are targets of the loss, and never reach the logits.
        """
        views, present = self._read_views(features)
        corrections = self.calibration(views).where(present[..., None], 0)
        calibrated = views + corrections
        fused, shares = self.fusion(calibrated, present)
        logits = self.classifier(self.dropout(fused))
        view_logits = self._classify_each(self.branch_classifiers, views)
        corrected_logits = self._classify_each(self.calibrated_classifiers, calibrated)

        loss = losses = None
        if labels is not None:
            final = cross_entropy(logits, labels, self.config).mean()
            branch = branch_loss(view_logits, labels, present, self.config)
            distillation = self._distillation_losses(calibrated, corrected_logits, present, labels, teacher or {})
            loss = final + branch + self.config.distillation_weight * sum(distillation.values())
            losses = {"final": final, "branch": branch, **distillation}
        return LLMMRDOutput(
            loss=loss,
            **self.calibrated_outputs(logits, features),
            pooler_output=fused,
            view_logits=view_logits,
            view_mask=present,
            fusion_shares=shares,
            correction_norms=corrections.norm(dim=-1),
            losses=losses,
            view_norms=views.norm(dim=-1),
            corrected_logits=corrected_logits,
        )

    def explain(self, output: Any) -> list[dict[str, Any]]:
        correction_norms = output.correction_norms.float()
        figures = {
            "fake_probability": output.view_logits.float().softmax(-1)[..., 1],
            "fusion_share": output.fusion_shares.float(),
            "calibration_share": correction_norms / correction_norms.sum(1, keepdim=True).clamp(min=1e-12),
            "moved": correction_norms / output.view_norms.float().clamp(min=1e-12),
            "corrected_probability": output.corrected_logits.float().softmax(-1)[..., 1],
        }
        table = torch.stack(list(figures.values()), dim=-1).tolist()  # (posts, views, figures)
        # Only its distillation term trains the classifier of a corrected view.
        trains_classifiers = self.config.distillation_weight and self.config.kl_weight < 1
        explanations = []
        for post_figures, view_mask in zip(table, output.view_mask.tolist(), strict=True):
            views = {}
            for view, values, present in zip(self.config.views, post_figures, view_mask, strict=True):
                if not present:
                    continue
                views[view] = dict(zip(figures, values, strict=True))
                if not (trains_classifiers and view in self.config.distilled_views):
                    del views[view]["corrected_probability"]
            explanations.append({"views": views})
        return explanations

    def _read_views(self, features: dict[str, Tokens]) -> tuple[Tensor, Tensor]:
        """The views (posts, views, d), zero where absent, and which are present (posts, views)."""
        num_posts = len(next(iter(features.values())).rows)
        views = torch.zeros(num_posts, len(self.views), self.config.hidden_size, dtype=self.dtype, device=self.device)
        present = torch.zeros(num_posts, len(self.views), dtype=torch.bool, device=self.device)
        for i, (view, module) in enumerate(self.views.items()):
            if all(name in features for name in VIEW_FEATURES[view]):
                inputs = [features[name] for name in VIEW_FEATURES[view]]
                has_view = torch.stack([tokens.rows >= 0 for tokens in inputs]).all(0)
                views[:, i] = module(*inputs).where(has_view[:, None], 0)
                present[:, i] = has_view
        return views, present

    def _classify_each(self, classifiers: nn.ModuleList, views: Tensor) -> Tensor:
        logits = [classifier(self.dropout(views[:, i])) for i, classifier in enumerate(classifiers)]
        return torch.stack(logits, dim=1)

    def _distillation_losses(
        self, calibrated: Tensor, logits: Tensor, present: Tensor, labels: Tensor, teacher: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        return {
            f"distill_{view}": distillation_loss(
                student=self.to_teacher[i](calibrated[:, i]),
                teacher=teacher.get(view),
                logits=logits[:, i],
                labels=labels,
                present=present[:, i],
                config=self.config,
            )
            for i, view in enumerate(self.config.views)
            if view in self.config.distilled_views
        }
