"""Calibrate a checkpoint anew, on a desk's own labelled posts."""

import logging
from pathlib import Path
from typing import Any

from dataset_scripts.corpus import Row
from modeling_shared.trust import FAMILIAR_SHARE

from ..checkpoints import check_output_folder, read_metrics, save_checkpoint
from ..metrics import summarise
from ..scoring import score_rows
from .calibration import calibrate
from .fitting import stored_features

logger = logging.getLogger(__name__)

# Their share of fakes may be far from that of training, so the bias is nearly free.
BIAS_SPREAD = 5.0
# A few pictures among their posts say less than the checkpoint's own limit does.
FEWEST_FOR_A_LIMIT = 20


def recalibrate(model: Any, source: str, rows: list[Row], output: Path, target_error: float | None = None) -> None:
    """`source` is the model's checkpoint, whose record of its training goes with it."""
    check_output_folder(output, model.config.model_type)
    store, rows = stored_features(model, rows, "labelled")
    before = score_rows(store, rows)
    calibrate(store, rows, target_error or model.config.target_error, FAMILIAR_SHARE, BIAS_SPREAD, FEWEST_FOR_A_LIMIT)
    after = score_rows(store, rows)
    training = {name: value for name, value in read_metrics(source).items() if name == "training"}
    save_checkpoint(model, output, {"before_calibration": before, "calibration": after, **training})
    logger.info("before: %s\nafter, on the same posts: %s\nSaved in %s", summarise(before), summarise(after), output)
