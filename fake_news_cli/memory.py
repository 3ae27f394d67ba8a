import argparse
import logging
import sys
from collections import Counter
from pathlib import Path

from dataset_scripts.tables.writing import check_output, json_line
from fake_news_memory.importing import add_verdicts
from fake_news_memory.store.database import VerdictStore
from fake_news_memory.store.tables import export_verdicts, read_verdicts
from fake_news_memory.store.verdicts import FIELDS
from modeling_shared.posts.labels import LabelReader

from .arguments import (
    add_label_arguments,
    add_overwrite_argument,
    add_table_arguments,
    add_whole_file_label,
    command_parser,
    open_table,
    whole_file_label,
)
from .terminal import show_table

logger = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    parser = command_parser("memory")
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--memory", type=Path, default=argparse.SUPPRESS, metavar="DIR", help="the memory's folder")
    parser.add_argument("--memory", type=Path, help=argparse.SUPPRESS)  # It may also come before the action.
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    parsers = {}
    for name, run in {"add": _add, "remove": _remove, "list": _list, "export": _export}.items():
        parsers[name] = actions.add_parser(name, parents=[shared], help=run.__doc__, description=run.__doc__)
        parsers[name].set_defaults(run=run)
    parsers["add"].add_argument("file", help="with label, text or image, and optionally id, date, note and link")
    add_table_arguments(parsers["add"], ("id", "text", "image", "label", "date", "note", "link"))
    add_label_arguments(parsers["add"])
    add_whole_file_label(parsers["add"])
    parsers["add"].add_argument("--replace", action="store_true", help="let a known id move to another post")
    add_overwrite_argument(parsers["export"])
    parsers["remove"].add_argument("ids", nargs="+", metavar="ID")
    parsers["export"].add_argument("file", type=Path, help=".jsonl, .csv or .parquet")
    args = parser.parse_args(argv)
    if not args.memory:
        parser.error("--memory DIR is required")
    args.run(args)


def _add(args: argparse.Namespace) -> None:
    """add the verdicts in a table or a prepared dataset; a known id gets its new verdict on the same post"""
    labels = LabelReader(args.fake_label, args.real_label)
    verdicts, report = read_verdicts(open_table(args.file, args), labels, whole_file_label(args), args.replace)
    totals = add_verdicts(verdicts, args.memory, report, args.replace) if verdicts else Counter()
    for origin, reason in report.left_out:
        logger.error("error: %s left out: %s", origin, reason)
    for remark, count in report.notes.items():
        logger.warning("warning: %d rows %s", count, remark)
    if not verdicts:
        raise ValueError(
            f"{args.file} has no verdict to add. A row needs a text or an image, and a label: in a column "
            "(--label-column), or for the whole file (--label fake, --label real)"
        )

    counts = f"{totals['added']:,} added, {totals['replaced']:,} replaced"
    if totals["unchanged"]:
        counts += f", {totals['unchanged']:,} unchanged"
    print(f"{counts}; {args.memory} has {len(VerdictStore(args.memory)):,} verdicts")
    if report.left_out:
        raise ValueError(f"{len(report.left_out):,} rows were left out; mend them and add the file again")


def _remove(args: argparse.Namespace) -> None:
    """erase verdicts, with their texts and pictures"""
    store = VerdictStore(args.memory, create=False)
    store.remove(args.ids)
    print(f"{len(set(args.ids)):,} removed; {args.memory} has {len(store):,} verdicts")


def _list(args: argparse.Namespace) -> None:
    """show the verdicts: a table on a terminal, JSON Lines in a pipe"""
    store = VerdictStore(args.memory, create=False)
    verdicts = ({**{name: one[name] for name in FIELDS}, "has_image": bool(one["thumbnail"])} for one in store)
    if sys.stdout.isatty():
        show_table([*FIELDS, "has_image"], ([str(cell or "")[:200] for cell in one.values()] for one in verdicts))
    else:
        sys.stdout.writelines(json_line(verdict) + "\n" for verdict in verdicts)


def _export(args: argparse.Namespace) -> None:
    """write the verdicts as a table that `add` reads back, with their thumbnails beside it"""
    check_output(args.file)
    store = VerdictStore(args.memory, create=False)
    export_verdicts(store, args.file, args.overwrite)
    print(f"{len(store):,} verdicts are in {args.file}")
