"""Start training from a checkpoint."""

from typing import Any

from ..checkpoints import load_model
from .options import TrainingOptions


def start_from(options: TrainingOptions, model_class: Any) -> Any:
    """The checkpoint's shape and weights, with this run's losses and dropout, and its calibration undone."""
    model = load_model(str(options.init))
    config = model.config
    config.update(options.settings_for(type(config)))
    config.update({"temperature": 1.0, "bias": 0.0, "wording_share": 0.0})
    type(config)(**config.to_dict())  # Only the constructor checks the values.
    fresh = model_class(config)
    fresh.load_state_dict(model.trained_state())
    fresh.encoders = model.encoders
    if student := getattr(fresh, "student", None):
        student.requires_grad_(False)
    return fresh
