import logging
from collections import Counter
from pathlib import Path

from dataset_scripts.card import is_dataset
from dataset_scripts.labels import LabelReader
from dataset_scripts.sources import table
from dataset_scripts.storage import read_dataset
from modeling_shared.posts import LABELS, UNLABELLED

from .arguments import add_label_arguments, add_model_arguments, add_table_arguments, command_parser, open_table, share

logger = logging.getLogger(__name__)

MIN_OF_EACH_LABEL = 5


def main(argv: list[str]) -> None:
    parser = command_parser("calibrate")
    parser.add_argument(
        "file", help="a table of labelled posts that the model has not trained on, or a prepared dataset"
    )
    add_model_arguments(parser)
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="for the calibrated checkpoint")
    parser.add_argument("--target-error", type=share, metavar="SHARE", help="default: the checkpoint's")
    add_table_arguments(parser, ("id", "text", "image", "label"))
    add_label_arguments(parser)
    args = parser.parse_args(argv)

    posts = open_table(args.file, args)

    from fake_news_detection.checkpoints import load_config
    from fake_news_detection.detection import load_pipeline
    from fake_news_detection.training.recalibration import recalibrate

    if is_dataset(posts.path):
        corpus = read_dataset(posts.path)
    else:
        column = getattr(load_config(args.model), "feature_column", None)
        corpus = table.read(posts, LabelReader(args.fake_label, args.real_label), [column] if column else [])
    rows = [row for row in corpus.rows if row.split in (None, "validation")]
    if len(rows) < len(corpus.rows):
        logger.info("%d rows of the train and test splits are not used", len(corpus.rows) - len(rows))
    for origin, reason in corpus.left_out:
        logger.error("error: %s left out: %s", origin, reason)
    counts = Counter(row.label for row in rows)
    if counts[UNLABELLED]:
        logger.warning("warning: %d unlabelled rows are not used", counts[UNLABELLED])
    for number, label in enumerate(LABELS):
        if counts[number] < MIN_OF_EACH_LABEL:
            raise ValueError(
                f"{counts[number]} posts are labelled {label}; calibrating needs {MIN_OF_EACH_LABEL} or more"
            )

    model = load_pipeline(args.model, args.device).model
    recalibrate(model, args.model, [row for row in rows if row.label != UNLABELLED], args.output, args.target_error)
