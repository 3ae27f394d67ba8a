"""Calibrate a checkpoint anew, on a desk's own labelled posts."""

import logging
from pathlib import Path
from typing import Any

from dataset_scripts.corpus import Row

from ..checkpoints import check_replaceable, save_checkpoint
from ..metrics import summarise
from ..scoring import score_rows
from .calibration import calibrate
from .fitting import stored_features

logger = logging.getLogger(__name__)

# Their share of fakes may be far from that of training, so the bias is nearly free.
BIAS_SPREAD = 5.0


def recalibrate(model: Any, rows: list[Row], output: Path, target_error: float | None = None) -> None:
    check_replaceable(output)
    store, rows = stored_features(model, rows, "labelled")
    before = score_rows(store, rows)
    calibrate(store, rows, target_error or model.config.target_error, BIAS_SPREAD)
    after = score_rows(store, rows)
    save_checkpoint(model, output, {"before_calibration": before, "calibration": after})
    logger.info("before: %s\nafter, on the same posts: %s\nSaved in %s", summarise(before), summarise(after), output)
