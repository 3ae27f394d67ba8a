import argparse
import logging
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from dataset_scripts.tables.writing import check_output, json_line
from fake_news_memory.importing import add_verdicts
from fake_news_memory.store.exporting import export_verdicts
from fake_news_memory.store.tables import VERDICT_ROLES, read_verdicts
from fake_news_memory.store.verdict_store import VerdictStore
from modeling_shared.posts.labels import LabelReader

from .arguments import (
    add_label_arguments,
    add_overwrite_argument,
    add_table_arguments,
    add_whole_file_label,
    at_least,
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
    for run in (_add, _search, _list, _history, _remove, _export):
        name = run.__name__.removeprefix("_")
        parsers[name] = actions.add_parser(name, parents=[shared], help=run.__doc__, description=run.__doc__)
        parsers[name].set_defaults(run=run)
    parsers["add"].add_argument(
        "file", help="a table with text or image and a label or rating, or published fact-checks"
    )
    add_table_arguments(parsers["add"], tuple(VERDICT_ROLES))
    add_label_arguments(parsers["add"])
    add_whole_file_label(parsers["add"])
    parsers["add"].add_argument("--replace", action="store_true", help="let a known id move to another post")
    parsers["add"].add_argument(
        "--by", metavar="NAME", help="who adds them, for the history (default: your login name)"
    )
    parsers["search"].add_argument("text", nargs="?", help="a post, a claim, a link or a few words")
    parsers["search"].add_argument("--image", type=Path, action="append", metavar="FILE", help="repeat for several")
    parsers["search"].add_argument("-k", type=at_least(1), default=5, help="how many to show (default: 5)")
    parsers["history"].add_argument("id", metavar="ID")
    add_overwrite_argument(parsers["export"])
    parsers["remove"].add_argument("ids", nargs="+", metavar="ID")
    parsers["export"].add_argument("file", type=Path, help=".jsonl, .csv, .xlsx or .parquet")
    args = parser.parse_args(argv)
    if not args.memory:
        parser.error("--memory DIR is required")
    args.run(args)


def _add(args: argparse.Namespace) -> None:
    """add the verdicts in a table, a ClaimReview or Google Fact Check file, or a prepared dataset"""
    labels = LabelReader(args.fake_label, args.real_label)
    verdicts, report = read_verdicts(open_table(args.file, args), labels, whole_file_label(args), args.replace)
    totals = add_verdicts(verdicts, args.memory, report, args.replace, args.by) if verdicts else Counter()
    for origin, reason in report.left_out:
        logger.error("error: %s left out: %s", origin, reason)
    for remark, count in report.notes.items():
        logger.warning("warning: %d rows %s", count, remark)
    if not verdicts:
        raise ValueError(
            f"{args.file} has no verdict to add. A row needs a text or an image, and a label or a rating: in a column "
            "(--label-column, --rating-column), or for the whole file (--label fake, --label real)"
        )

    counts = f"{totals['added']:,} added, {totals['replaced']:,} replaced"
    if totals["unchanged"]:
        counts += f", {totals['unchanged']:,} unchanged"
    print(f"{counts}; {args.memory} has {len(VerdictStore(args.memory)):,} verdicts")
    if report.left_out:
        raise ValueError(f"{len(report.left_out):,} rows were left out; mend them and add the file again")


def _remove(args: argparse.Namespace) -> None:
    """erase verdicts, with their texts, pictures and history"""
    store = VerdictStore(args.memory, create=False)
    store.remove(args.ids)
    print(f"{len(set(args.ids)):,} removed; {args.memory} has {len(store):,} verdicts")


def _search(args: argparse.Namespace) -> None:
    """show the verdicts nearest to a text or a picture, and how it stands to each"""
    from fake_news_memory.memory import Memory  # Late: the other actions need no encoders.

    entries = Memory(args.memory, create=False).search(args.text, args.image, args.k)
    _show(entries, ("id", "relation", "similarity", "label", "rating", "text", "title", "publisher", "date", "link"))


def _list(args: argparse.Namespace) -> None:
    """show the verdicts: a table on a terminal, JSON Lines in a pipe"""
    verdicts = map(_without_thumbnail, VerdictStore(args.memory, create=False))
    columns = ("id", "label", "rating", "text", "title", "publisher", "date", "note", "link")
    _show(verdicts, (*columns, "has_image", "image_text", "warnings"))


def _history(args: argparse.Namespace) -> None:
    """show the verdicts that an id had before its present one, oldest first"""
    store = VerdictStore(args.memory, create=False)
    if not (store.get(args.id) or store.history(args.id)):
        raise ValueError(f"no verdict has the id {args.id!r}")
    verdicts = map(_without_thumbnail, store.history(args.id))
    _show(verdicts, ("label", "rating", "text", "note", "added_by", "added_at", "replaced_by", "replaced_at"))


def _export(args: argparse.Namespace) -> None:
    """write the verdicts as a table that `add` reads back, with their thumbnails beside it"""
    check_output(args.file)
    store = VerdictStore(args.memory, create=False)
    export_verdicts(store, args.file, args.overwrite)
    print(f"{len(store):,} verdicts are in {args.file}")


def _without_thumbnail(verdict: dict[str, Any]) -> dict[str, Any]:
    del verdict["thumbnail"]
    thumbnails = verdict.pop("thumbnails")
    return {**verdict, "has_image": bool(thumbnails)}


def _show(entries: Iterable[dict[str, Any]], columns: Sequence[str]) -> None:
    """A terminal gets those of `columns` that hold anything, and a pipe gets every key."""
    if not sys.stdout.isatty():
        sys.stdout.writelines(json_line(entry) + "\n" for entry in entries)
        return
    entries = list(entries)
    filled = [name for name in columns if any(entry[name] for entry in entries)] or list(columns)
    show_table(filled, ([str(entry[name] or "")[:200] for name in filled] for entry in entries))
