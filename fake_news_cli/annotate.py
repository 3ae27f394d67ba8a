import argparse
from collections import Counter
from pathlib import Path

from dataset_scripts.corpus import SPLITS
from dataset_scripts.tables.records import TableOptions
from dataset_scripts.tables.table_posts import column_name
from dataset_scripts.teacher.annotating import annotate, estimate
from dataset_scripts.teacher.columns import editing
from dataset_scripts.teacher.importing import IMPORTABLE, import_answers
from dataset_scripts.teacher.jobs import DEFAULT_MAX_TOKENS, Job
from dataset_scripts.teacher.prompts import LANGUAGES
from modeling_shared.posts.labels import LabelReader
from modeling_shared.posts.post import VIEWS

from .arguments import add_file_arguments, add_label_arguments, at_least, command_parser
from .teachers import add_teacher_arguments, open_teacher
from .terminal import printable

DEFAULT_TEACHER = "Qwen/Qwen2.5-VL-7B-Instruct"


def main(argv: list[str]) -> None:
    parser = make_parser()
    args = parser.parse_args(argv)
    if args.from_file or args.column:
        columns = parse_columns(args.column)
        if not (args.from_file and columns and all(columns.values())):
            parser.error("an import needs --from-file FILE and --column OURS=THEIRS, as in text_reasoning=rationale")
        if args.base_url or args.dry_run:
            parser.error("--base-url and --dry-run are for asking a teacher, not for --from-file")
        return import_file(args, columns)
    if args.base_url and not args.teacher:
        parser.error("--base-url needs --teacher, the name under which the server knows its model")
    return ask_teacher(args)


def parse_columns(pairs: list[str]) -> dict[str, str]:
    """From each --column, the dataset's column and the file's column that fills it."""
    columns = {}
    for pair in pairs:
        target, _, source = pair.partition("=")
        columns[target] = source
    return columns


def import_file(args: argparse.Namespace, columns: dict[str, str]) -> None:
    has_header = not args.no_header
    id_column = column_name(args.id_column, has_header)
    columns = {target: column_name(source, has_header) for target, source in columns.items()}
    options = TableOptions([id_column], list(columns.values()), args.encoding, args.sheet, has_header=has_header)
    labels = LabelReader(args.fake_label, args.real_label)
    with editing(args.dataset, args.embedder) as corpus:
        report = import_answers(corpus, args.from_file, options, columns, labels, args.teacher)
    show(report)


def ask_teacher(args: argparse.Namespace) -> None:
    name = args.teacher or DEFAULT_TEACHER
    job = Job(**{field: getattr(args, field) for field in Job.__dataclass_fields__})
    teacher, public_name = open_teacher(name, args, args.max_requests)
    if args.dry_run:
        return show(estimate(args.dataset, job, teacher, args.max_requests))
    report, error = annotate(args.dataset, job, teacher, public_name, args.max_requests, args.embedder)
    show(report)
    if error:
        raise error


def show(report: Counter[str]) -> None:
    for outcome, count in sorted(report.items()):
        print(f"{count:>9,} {printable(outcome)}")


def make_parser() -> argparse.ArgumentParser:
    parser = command_parser("annotate")
    parser.add_argument("dataset", type=Path, help="a prepared dataset's folder")
    parser.add_argument(
        "--teacher", metavar="MODEL", help=f"a repo, folder or server's model (default: {DEFAULT_TEACHER})"
    )
    parser.add_argument("--embedder", metavar="MODEL", help="a sentence-transformers model for the chains")

    add = parser.add_argument_group("what to ask").add_argument
    add("--task", choices=list(DEFAULT_MAX_TOKENS), default="reasoning")
    add("--views", nargs="+", choices=VIEWS, default=VIEWS, help="the chains to make (default: all)")
    add("--simple-prompt", dest="simple", action="store_true", help="the generic chain prompt, or verdicts by no rule")
    add("--prompts", dest="prompts_file", type=Path, metavar="FILE", help="a TOML file of your own prompts")
    add("--language", choices=LANGUAGES, help="of the prompts (default: that of most posts)")
    add("--splits", nargs="+", choices=SPLITS, help="default: train for reasoning, all for verdicts")
    add("--posts-per-image", type=at_least(1), metavar="N", help="ask about only this many of a picture's posts")
    add("--with-images", action="store_true", help="show the picture when asking for a verdict")
    add("--max-tokens", type=at_least(1), metavar="N", help=f"of an answer (default: {DEFAULT_MAX_TOKENS})")

    group = parser.add_argument_group("how to ask")
    add_teacher_arguments(group)
    add = group.add_argument
    add("--dry-run", action="store_true", help="count requests and tokens, and ask nothing")
    add("--max-requests", type=at_least(0), metavar="N", help="stop after this many, retries included")

    group = parser.add_argument_group("importing answers instead")
    group.add_argument("--from-file", type=Path, metavar="FILE", help="a table of answers")
    group.add_argument("--id-column", default="id", metavar="NAME")
    group.add_argument("--column", action="append", default=[], metavar="OURS=THEIRS", help=", ".join(IMPORTABLE))
    add_file_arguments(group)
    add_label_arguments(group)
    return parser
