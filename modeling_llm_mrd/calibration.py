import torch
from torch import Tensor, nn

from .configuration_llm_mrd import LLMMRDConfig


class ViewCalibration(nn.Module):
    """d_v = MLP_v(concat(f_text, f_image, f_cross)) (equation 4), which the model adds to f_v (equation 5)."""

    def __init__(self, config: LLMMRDConfig) -> None:
        super().__init__()
        self.corrections = nn.ModuleList(
            nn.Sequential(
                nn.Linear(len(config.views) * config.hidden_size, config.calibration_size),
                nn.GELU(),
                nn.Dropout(config.dropout),
                nn.Linear(config.calibration_size, config.hidden_size),
            )
            for _ in config.views
        )

    def forward(self, views: Tensor) -> Tensor:
        """(posts, views, d) to corrections of the same shape."""
        corrections = [mlp(views.flatten(1)) for mlp in self.corrections]
        return torch.stack(corrections, dim=1)
