import logging
from pathlib import Path

from dataset_scripts.corpus import SPLITS
from dataset_scripts.storage import read_dataset
from dataset_scripts.tables.writing import json_line
from modeling_shared.posts.post import UNLABELLED

from .arguments import add_model_arguments, add_overwrite_argument, add_rule_arguments, command_parser
from .terminal import show_table

logger = logging.getLogger(__name__)

WIDTH = 160  # No figure is cut short.


def main(argv: list[str]) -> None:
    parser = command_parser("evaluate")
    parser.add_argument("dataset", help="a prepared dataset: its folder or Hub repo")
    add_model_arguments(parser)
    parser.add_argument("--split", choices=SPLITS, default="test")
    parser.add_argument("--report", type=Path, metavar="FILE", help="also write an HTML report, with figures")
    add_overwrite_argument(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, with every score and interval")
    parser.add_argument("--trained-on", nargs="+", metavar="DIR", help="where to look for near-copies, if elsewhere")
    parser.add_argument("--transductive", action="store_true", help="GLPN: link the posts, and use their pseudo labels")
    add_rule_arguments(parser)
    args = parser.parse_args(argv)
    if args.report and args.report.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{args.report} must end in .html")
    corpus = read_dataset(args.dataset)
    if not (rows := [row for row in corpus.split(args.split) if row.label != UNLABELLED]):
        raise ValueError(f"{args.dataset} has no labelled {args.split} posts; choose another --split")
    if unlabelled := len(corpus.split(args.split)) - len(rows):
        logger.warning("warning: %d unlabelled rows are not scored", unlabelled)
    sources = [read_dataset(name) for name in args.trained_on] if args.trained_on else [corpus]

    from fake_news_detection.checkpoints import load_pipeline
    from fake_news_detection.evaluation.predictions import score_rows
    from fake_news_detection.evaluation.scores import measure
    from fake_news_detection.evaluation.summary import class_table, slice_table
    from fake_news_detection.extras import require
    from fake_news_detection.stored_features import stored_features

    if args.report:
        require("matplotlib", "evaluate")
        from fake_news_detection.evaluation.report import is_report

        if args.report.exists() and not (args.overwrite or is_report(args.report)):
            raise ValueError(f"{args.report} exists, and is not a report; name another file, or pass --overwrite")
    model = load_pipeline(args.model, args.device, transductive=args.transductive).model
    rule = model.rule(args.target_error, args.fake_share)
    store, kept = stored_features(model, rows, args.split)
    scored = score_rows(store, kept, rule, args.transductive)
    metrics = measure(scored, [row for source in sources for row in source.split("train")])
    if args.json:
        print(json_line({**metrics, "unreadable": len(rows) - len(kept)}, indent=2))
    else:
        show_table(*slice_table(metrics), WIDTH)
        print()
        show_table(*class_table(metrics), WIDTH)
    if args.report:
        from fake_news_detection.evaluation.report import write_report

        title = f"{Path(args.model).resolve().name} on {Path(args.dataset).resolve().name}, {args.split}"
        write_report(args.report, title, scored, metrics)
