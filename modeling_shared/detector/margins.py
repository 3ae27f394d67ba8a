"""A model's raw margins, and the calibration that turns them into log-odds."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

TARGET_ERROR = 0.1


class Margins(NamedTuple):
    """Each is (posts,). A margin is the fake logit less the real one."""

    network: Tensor
    wording: Tensor  # NaN for a post with no text, and in a model with no wording.
    has_picture: Tensor


@dataclass(frozen=True)
class Calibration:
    """What is chosen on validation, once the weights are trained. A checkpoint's config has these same fields.

        log-odds = ((1 - s) network + s wording) / temperature + bias

    Args:
        wording_share: s; `wording_share_with_picture` is s for a post that has a picture, if that is another.
        calibrated_share: of fakes, among the posts that it was calibrated on.
        unsure_below: a post with a lower `score` is unsure, which leaves `target_error` among the rest of validation.
        unfamiliar_above: for each kind of distance from training, the limit if a post leans real and if it leans fake.
        verdicts: the fields of `VerdictWeights`, where training had an LLM's verdicts.
        is_calibrated: false once the weights have been trained further, which makes every post unsure.
    """

    wording_share: float = 0.0
    wording_share_with_picture: float | None = None
    temperature: float = 1.0
    bias: float = 0.0
    calibrated_share: float = 0.5
    target_error: float = TARGET_ERROR
    unsure_below: float = 0.5
    unfamiliar_above: dict[str, list[float]] = field(default_factory=dict)
    verdicts: dict[str, Any] | None = None
    is_calibrated: bool = True

    def wording_shares(self, has_picture: Tensor) -> Tensor:
        return torch.where(has_picture, self.wording_share_with_picture or self.wording_share, self.wording_share)

    def log_odds(self, margins: Margins) -> Tensor:
        shares = self.wording_shares(margins.has_picture)
        mixed = (1 - shares) * margins.network + shares * margins.wording.nan_to_num()
        return mixed / self.temperature + self.bias
