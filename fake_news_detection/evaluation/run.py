"""One evaluation: a checkpoint and labelled rows in, and metrics and perhaps a report out."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

from dataset_scripts.corpus import Corpus, Row

from ..checkpoints import load_pipeline
from ..extras import require
from ..stored_features import stored_features
from ..trust.seen_posts import was_trained_on
from .predictions import Scored, score_rows
from .scores import measure

logger = logging.getLogger(__name__)


class Evaluation(NamedTuple):
    scored: Scored
    metrics: dict[str, Any]
    unreadable: int  # The rows left out, because they lack what the checkpoint reads.


def check_report_path(path: Path, overwrite: bool) -> None:
    """Refuse, before any long work, a report that cannot be drawn or that would replace one of the user's files."""
    require("matplotlib", "evaluate")
    from .report import is_report  # It imports matplotlib.

    if path.exists() and not (overwrite or is_report(path)):
        raise ValueError(f"{path} exists, and is not a report; name another file, or pass --overwrite")


def evaluate_checkpoint(
    checkpoint: str,
    rows: list[Row],
    split: str,
    trained_on: list[Corpus],
    *,
    device: str | None,
    transductive: bool,
    use_verdicts: bool,
    target_error: float | None,
    fake_share: float | None,
) -> Evaluation:
    """Score the labelled `rows` of a split. Near-copies are sought in the training splits of `trained_on`."""
    model = load_pipeline(checkpoint, device, transductive=transductive, use_verdicts=use_verdicts).model
    if was_trained_on(checkpoint, rows):
        logger.warning("warning: it was trained on these posts; its metrics.json has its scores on held-out ones")
    rule = model.rule(target_error, fake_share)
    store, readable_rows = stored_features(model, rows, split)
    scored = score_rows(store, readable_rows, rule, transductive, use_verdicts)
    training_rows = [row for corpus in trained_on for row in corpus.split("train")]
    return Evaluation(scored, measure(scored, training_rows), unreadable=len(rows) - len(readable_rows))
