import argparse
import logging
from pathlib import Path

from dataset_scripts.audit.report import describe
from dataset_scripts.card import is_dataset
from dataset_scripts.corpus import Corpus
from dataset_scripts.prepare import (
    BENCHMARKS,
    check_output_folder,
    prepare,
    read_benchmark,
    read_prepared,
)
from dataset_scripts.sources import table
from dataset_scripts.splits import STRATEGIES, TEST_SIZE, VALIDATION_SIZE
from dataset_scripts.tables.table_posts import ROLES, column_name
from modeling_shared.posts.labels import LabelReader

from .arguments import (
    add_label_arguments,
    add_table_arguments,
    add_whole_file_label,
    command_parser,
    open_table,
    whole_file_label,
)
from .terminal import printable_lines

logger = logging.getLogger(__name__)

ROWS_SHOWN = 200
TABLE_ONLY = ["fake_label", "real_label", "label", "keep", "sheet", "no_header", *(f"{role}_column" for role in ROLES)]


def main(argv: list[str]) -> None:
    parser = make_parser()
    args = parser.parse_args(argv)
    check_output_folder(args.output)
    if args.source != "table" and any(getattr(args, name) for name in TABLE_ONLY):
        parser.error(f"{args.source} has fixed columns and labels; the flags that name them are for `prepare table`")

    corpus = read_source(args)
    try:
        left_out_file = prepare(corpus, args.output, args.split, args.seed, args.test_size, args.validation_size)
    finally:
        for origin, reason in corpus.left_out[:ROWS_SHOWN]:
            logger.error("error: %s left out: %s", origin, reason)
    print(printable_lines(describe(corpus.about)))
    if left_out_file:
        logger.warning("%d rows were left out; all are listed in %s", len(corpus.left_out), left_out_file)


def read_source(args: argparse.Namespace) -> Corpus:
    if args.source != "table":
        return read_benchmark(args.source, Path(args.path), args.images)
    if is_dataset(Path(args.path)):
        return read_prepared(Path(args.path))
    posts = open_table(args.path, args)
    keep = [column_name(name, posts.has_header) for name in args.keep]
    labels = LabelReader(args.fake_label, args.real_label)
    return table.read(posts, labels, keep, whole_file_label(args))


def make_parser() -> argparse.ArgumentParser:
    parser = command_parser("prepare")
    parser.add_argument("source", choices=[*BENCHMARKS, "table"])
    parser.add_argument("path", help="a benchmark's folder; or a table's file, `datasets` folder or Hub repo")
    parser.add_argument("--output", type=Path, required=True, metavar="DIR")
    parser.add_argument("--split", choices=STRATEGIES, default="auto", help="auto keeps the source's own, else groups")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--test-size", type=float, default=TEST_SIZE, metavar="SHARE", help="default: %(default)s")
    parser.add_argument(
        "--validation-size",
        type=float,
        default=VALIDATION_SIZE,
        metavar="SHARE",
        help="of the rest; default: %(default)s",
    )
    add_table_arguments(parser, tuple(ROLES))
    add_label_arguments(parser)
    add_whole_file_label(parser)
    parser.add_argument("--keep-column", dest="keep", action="append", default=[], metavar="NAME", help="store it too")
    return parser
