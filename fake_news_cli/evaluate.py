import argparse
import logging
from pathlib import Path

from dataset_scripts.corpus import SPLITS, Corpus, Row
from dataset_scripts.storage import read_dataset
from dataset_scripts.tables.writing import json_line
from modeling_shared.posts.post import UNLABELLED

from .arguments import add_model_arguments, add_overwrite_argument, add_rule_arguments, command_parser
from .terminal import show_table

logger = logging.getLogger(__name__)

WIDTH = 160  # No figure is cut short.


def main(argv: list[str]) -> None:
    args = make_parser().parse_args(argv)
    if args.report and args.report.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{args.report} must end in .html")
    corpus = read_dataset(args.dataset)
    rows = labelled_rows(corpus, args)
    trained_on = [read_dataset(name) for name in args.trained_on] if args.trained_on else [corpus]

    # Imported late, so that a bad argument is answered at once.
    from fake_news_detection.evaluation.run import check_report_path, evaluate_checkpoint
    from fake_news_detection.evaluation.summary import class_table, slice_table
    from fake_news_detection.trust.verdicts import check_same_teacher

    if args.use_verdicts:
        check_same_teacher(args.model, corpus)
    if args.report:
        check_report_path(args.report, args.overwrite)
    scored, metrics, unreadable = evaluate_checkpoint(
        args.model,
        rows,
        args.split,
        trained_on,
        device=args.device,
        transductive=args.transductive,
        use_verdicts=args.use_verdicts,
        target_error=args.target_error,
        fake_share=args.fake_share,
    )
    if args.json:
        print(json_line({**metrics, "unreadable": unreadable}, indent=2))
    else:
        show_table(*slice_table(metrics), WIDTH)
        print()
        show_table(*class_table(metrics), WIDTH)
    if args.report:
        from fake_news_detection.evaluation.report import write_report

        title = f"{Path(args.model).resolve().name} on {Path(args.dataset).resolve().name}, {args.split}"
        write_report(args.report, title, scored, metrics)


def labelled_rows(corpus: Corpus, args: argparse.Namespace) -> list[Row]:
    """The labelled rows of --split. It is a bad argument if there are none."""
    rows = corpus.split(args.split)
    labelled = [row for row in rows if row.label != UNLABELLED]
    if not labelled:
        raise ValueError(f"{args.dataset} has no labelled {args.split} posts; choose another --split")
    if len(labelled) < len(rows):
        logger.warning("warning: %d unlabelled rows are not scored", len(rows) - len(labelled))
    return labelled


def make_parser() -> argparse.ArgumentParser:
    parser = command_parser("evaluate")
    parser.add_argument("dataset", help="a prepared dataset: its folder or Hub repo")
    add_model_arguments(parser)
    parser.add_argument("--split", choices=SPLITS, default="test")
    parser.add_argument("--report", type=Path, metavar="FILE", help="also write an HTML report, with figures")
    add_overwrite_argument(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, with every score and interval")
    parser.add_argument("--trained-on", nargs="+", metavar="DIR", help="where to look for near-copies, if elsewhere")
    parser.add_argument("--transductive", action="store_true", help="GLPN: link the posts, and use their pseudo labels")
    parser.add_argument("--use-verdicts", action="store_true", help="also weigh each post's pseudo_label")
    add_rule_arguments(parser)
    return parser
