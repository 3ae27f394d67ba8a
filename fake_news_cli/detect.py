import argparse
import logging
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from dataset_scripts.tables.records import Record
from dataset_scripts.tables.table_posts import PostTable
from dataset_scripts.tables.writing import check_output, json_line, written_columns
from fake_news_memory.store.verdict_store import VerdictStore

from .arguments import (
    add_model_arguments,
    add_overwrite_argument,
    add_rule_arguments,
    add_table_arguments,
    at_least,
    command_parser,
    open_table,
)
from .teachers import add_teacher_arguments, open_teacher
from .terminal import printable, show_table

logger = logging.getLogger(__name__)

Result = dict[str, Any]


def main(argv: list[str]) -> None:
    parser = command_parser("detect")
    parser.add_argument("file", help="a table, `datasets` folder or Hub dataset, with text and optionally id and image")
    add_model_arguments(parser)
    parser.add_argument(
        "--output", type=Path, metavar="FILE", help=".jsonl, .csv, .xlsx or .parquet; default: standard output"
    )
    add_overwrite_argument(parser)
    parser.add_argument(
        "--sort", nargs="?", const="risk", choices=["risk", "input"], help="risk: likeliest fakes first"
    )
    parser.add_argument("--memory", type=Path, metavar="DIR", help="match the posts to these earlier verdicts")
    parser.add_argument("--transductive", action="store_true", help="GLPN: link the rows, and use their pseudo labels")
    parser.add_argument("--use-verdicts", action="store_true", help="also weigh each row's pseudo_label")
    add_rule_arguments(parser)
    add_table_arguments(parser, ("id", "text", "image"))
    group = parser.add_argument_group("asking an LLM about the least sure posts")
    group.add_argument("--teacher", metavar="MODEL", help="a repo, folder or server's model, to which they are sent")
    group.add_argument("--max-requests", type=at_least(0), metavar="N", help="default: one for each unsure post")
    group.add_argument("--max-tokens", type=at_least(1), metavar="N", help="of an answer")
    add_teacher_arguments(group)
    args = parser.parse_args(argv)
    if args.base_url and not args.teacher:
        parser.error("--base-url needs --teacher, the name under which the server knows its model")

    table = open_table(args.file, args)
    if args.output:
        _check_output(args.output, table, args.overwrite)
    if args.memory:
        VerdictStore(args.memory, create=False).db.close()
    # A fault in the file shows now, not after an hour of scoring.
    total = sum(1 for _ in table.records())
    if args.use_verdicts and not any(record.has("pseudo_label") for record in table.records()):
        raise ValueError(f"--use-verdicts needs a column named 'pseudo_label', and {args.file} has none")
    if not total:
        raise ValueError(f"{args.file} has no rows")

    # Imported late, so that --help and a bad file are answered at once.
    from fake_news_detection.detection.records import by_risk
    from fake_news_detection.detection.run import DetectOptions, table_results
    from fake_news_detection.detection.second_opinion import Consultant

    options = DetectOptions(**{field.name: getattr(args, field.name) for field in fields(DetectOptions)})
    consultant = None
    if args.teacher:
        teacher, name = open_teacher(args.teacher, args, args.max_requests)
        consultant = Consultant(teacher, name, args.max_requests, args.max_tokens)
    with table_results(table, options, consultant) as results:
        if results is not None:
            reported = _reporting(results, total, says_why_unsure=bool(args.output) or not sys.stdout.isatty())
            _write(by_risk(reported) if args.sort == "risk" else reported, table, args)


def _check_output(output: Path, table: PostTable, overwrite: bool) -> None:
    check_output(output)
    if not output.exists() or not output.stat().st_size:
        return
    if output.samefile(table.path):
        raise ValueError("--output would overwrite the posts; name another file")
    if not overwrite and not {"fake_probability", "unsure"} <= set(written_columns(output)):
        raise ValueError(f"{output} exists, and does not hold earlier results; name another file, or pass --overwrite")


def _write(results: Iterable[Result], table: PostTable, args: argparse.Namespace) -> None:
    from fake_news_detection.detection.result_files import write_results

    if args.output:
        write_results(results, table, args.output)
    elif sys.stdout.isatty():
        _show(results, table, bool(args.memory))
    else:
        for result in results:
            print(json_line(result), flush=True)


def _reporting(results: Iterator[Result], total: int, says_why_unsure: bool) -> Iterator[Result]:
    failed = 0
    warnings: Counter[str] = Counter()
    reasons: Counter[str] = Counter()
    for result in tqdm(results, desc="Scoring", unit=" posts", total=total, delay=2, mininterval=1):
        warnings.update(result["warnings"])
        if reason := result.get("unsure_reason"):
            reasons[reason] += 1
        if "error" in result:
            failed += 1
            tqdm.write(f"error: {printable(result['error'])}", file=sys.stderr)
        yield result
    for warning, count in warnings.most_common():
        logger.warning("warning: %s (%d of %d rows)", warning, count, total)
    for reason, count in reasons.most_common() if says_why_unsure else ():
        logger.info("Unsure of %d of %d rows: %s", count, total, reason)
    if failed == total:
        raise ValueError("no row could be scored")
    if failed:
        logger.warning("%d of %d rows could not be scored", failed, total)


def _show(results: Iterable[Result], posts: PostTable, with_evidence: bool) -> None:
    header = ["id", "label", "P(fake)", "unsure", "text", *["earlier verdict"] * with_evidence]
    rows = []
    notes: dict[str, int] = {}
    for number, result in enumerate(results, 1):
        text = result.get("error") or Record("", result).get(*posts.names("text")) or ""
        unsure = "yes" if result["unsure"] else "no"
        if reason := result.get("unsure_reason"):
            unsure += f" [{notes.setdefault(reason, len(notes) + 1)}]"
        probability = "" if "error" in result else f"{result['fake_probability']:.2f}"
        cells = [result.get("id", number), result["label"] or "error", probability, unsure, str(text)[:200]]
        if with_evidence:
            cells.append(_cite(result["evidence"]))
        rows.append(cells)
        if "llm" in result:
            rows.append(["", "", "", "", _what_it_said(result["llm"])])
    show_table(header, rows)
    for reason, note in notes.items():
        print(f"[{note}] {reason}")


def _what_it_said(llm: dict[str, Any]) -> str:
    name = f"LLM ({llm['model']})" if llm["model"] else "LLM"
    if not llm["weighed"]:
        return f"{name}: {llm['reasoning']}"
    return f"{name} says {llm['verdict']}; without that, P(fake) is {llm['fake_probability_without']:.2f}"


def _cite(evidence: list[dict[str, Any]]) -> str:
    """The best match with its fact-check, and the next by their ids."""
    if not evidence:
        return ""
    best = evidence[0]
    heading = f"{best['id']} ({best['relation']}), {best['rating'] or best['label']}"
    others = [f"also {one['id']} ({one['relation']})" for one in evidence[1:3]]
    parts = [heading, best["title"] or best["note"], best["link"], *others]
    return "; ".join(part[:200] for part in parts if part)
