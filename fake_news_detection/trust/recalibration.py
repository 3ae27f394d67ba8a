"""Calibrate a checkpoint anew, on a desk's own labelled posts."""

import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path

from dataset_scripts.card import is_dataset
from dataset_scripts.corpus import Corpus, Row
from dataset_scripts.sources import table
from dataset_scripts.storage import read_dataset
from dataset_scripts.tables.table_posts import PostTable
from modeling_shared.posts.labels import LabelReader
from modeling_shared.posts.post import LABELS, UNLABELLED

from ..checkpoints import load_config, load_pipeline, read_metrics
from ..evaluation.metrics import summarise
from ..evaluation.predictions import HeldOut, measure_rows
from ..publishing.saving import check_output_folder, save_checkpoint
from ..stored_features import stored_features
from .calibration import calibrate
from .seen_posts import was_trained_on
from .statement import trust_statement
from .verdicts import is_same_teacher, without_verdict

logger = logging.getLogger(__name__)

MIN_OF_EACH_LABEL = 5
# Their share of fakes may be far from that of training, so the bias is nearly free.
BIAS_SPREAD = 5.0
# A few pictures among their posts say less than the checkpoint's own limit does.
FEWEST_FOR_A_LIMIT = 20


def recalibrate(
    source: str, posts: PostTable, labels: LabelReader, output: Path, device: str | None, target_error: float | None
) -> None:
    """Save the checkpoint `source` in `output`, with a new calibration and its record of training."""
    config = load_config(source)
    check_output_folder(output, config.model_type)
    if is_dataset(posts.path):
        corpus = read_dataset(posts.path)
        if config.verdicts and not is_same_teacher(config.verdict_weights(), corpus):
            corpus.rows = [without_verdict(row) for row in corpus.rows]
    else:
        feature_column = getattr(config, "feature_column", None)
        corpus = table.read(posts, labels, [feature_column] if feature_column else [])
    rows = _usable_rows(corpus)
    if was_trained_on(source, rows):
        raise ValueError(f"{source} was trained on these posts, and would come out too sure; give it newer ones")

    model = load_pipeline(source, device).model
    store, rows = stored_features(model, rows, "labelled")
    before = measure_rows(store, rows)
    start = replace(config.calibration, target_error=target_error or config.target_error)
    calibrated = calibrate([HeldOut(store, rows)], start, bias_spread=BIAS_SPREAD, fewest=FEWEST_FOR_A_LIMIT)
    calibrated.store_in(model)
    after = measure_rows(store, rows)
    metrics = {"before_calibration": before, "calibration": after}
    earlier_metrics = read_metrics(source)
    if "training" in earlier_metrics:
        metrics["training"] = {name: value for name, value in earlier_metrics["training"].items() if name != "trust"}
    save_checkpoint(model, output, metrics)
    logger.info("before: %s\nafter, on the same posts: %s\nSaved in %s", summarise(before), summarise(after), output)
    logger.info(trust_statement(after, "split", calibrated.calibration.calibrated_share))


def _usable_rows(corpus: Corpus) -> list[Row]:
    rows = [row for row in corpus.rows if row.split in (None, "validation")]
    if len(rows) < len(corpus.rows):
        logger.info("%d rows of the train and test splits are not used", len(corpus.rows) - len(rows))
    for origin, reason in corpus.left_out:
        logger.error("error: %s left out: %s", origin, reason)
    counts = Counter(row.label for row in rows)
    if counts[UNLABELLED]:
        logger.warning("warning: %d unlabelled rows are not used", counts[UNLABELLED])
    for label, name in enumerate(LABELS):
        if counts[label] < MIN_OF_EACH_LABEL:
            raise ValueError(
                f"{counts[label]} posts are labelled {name}; calibrating needs {MIN_OF_EACH_LABEL} or more"
            )
    return [row for row in rows if row.label != UNLABELLED]
