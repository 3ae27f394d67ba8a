"""Arguments that several commands share."""

import argparse
import codecs
from collections.abc import Callable
from pathlib import Path

from dataset_scripts.tables.table_posts import PostTable
from modeling_shared.posts.post import LABELS

from .main import COMMANDS


def command_parser(name: str) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(prog=f"fake-news {name}", description=COMMANDS[name])


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", default="bundled", help="a checkpoint's folder or Hub repo; default: the bundled one"
    )
    parser.add_argument("--device", help="such as cpu or cuda:1; default: a GPU if there is one")


def add_rule_arguments(parser: argparse.ArgumentParser) -> None:
    text = "of the posts not marked unsure; default: the checkpoint's, usually 0.1"
    parser.add_argument("--target-error", type=share, metavar="SHARE", help=text)
    parser.add_argument(
        "--fake-share", type=share, metavar="SHARE", help="how many of such posts you expect to be fake"
    )


def add_file_arguments(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--encoding", type=encoding, help="of a text file that is not UTF-8 or UTF-16")
    parser.add_argument(
        "--no-header", action="store_true", help="the first row is data; name columns by number, from 1"
    )
    parser.add_argument("--sheet", help="of a workbook in which several sheets would do")


def add_label_arguments(parser: argparse._ActionsContainer) -> None:
    for label in ("fake", "real"):
        text = f"a value that means {label}, such as 1; may be repeated"
        parser.add_argument(f"--{label}-label", action="append", default=[], metavar="VALUE", help=text)


def add_whole_file_label(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--label", type=str.lower, choices=LABELS, help="the label of every row, if the file has none")


def whole_file_label(args: argparse.Namespace) -> int | None:
    return LABELS.index(args.label) if args.label else None


def add_overwrite_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="replace the file even if this command did not write it"
    )


def add_table_arguments(parser: argparse.ArgumentParser, roles: tuple[str, ...]) -> None:
    add_file_arguments(parser)
    for role in roles:
        parser.add_argument(f"--{role}-column", metavar="NAME", help=f'if it is not "{role}"')
    parser.add_argument("--images", type=Path, metavar="DIR", help="where the pictures are, if not beside the posts")
    parser.add_argument("--allow-outside-paths", action="store_true", help="read pictures outside that folder")
    parser.add_argument("--allow-urls", action="store_true", help="fetch pictures that a row gives by URL")


def open_table(source: str, args: argparse.Namespace) -> PostTable:
    given = {name.removesuffix("_column"): value for name, value in vars(args).items() if name.endswith("_column")}
    columns = {role: name for role, name in given.items() if name}
    return PostTable(
        source,
        columns,
        encoding=args.encoding,
        sheet=args.sheet,
        images=args.images,
        allow_outside_paths=args.allow_outside_paths,
        allow_urls=args.allow_urls,
        has_header=not args.no_header,
    )


def at_least(minimum: float, kind: Callable[[str], float] = int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not kind(text) >= minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}")
        return kind(text)

    return number


def share(text: str) -> float:
    value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    if not 0 < value < 1:
        raise argparse.ArgumentTypeError("must be between 0 and 1, as in 0.05 or 5%")
    return value


def encoding(name: str) -> str:
    try:
        name = codecs.lookup(name).name
    except LookupError:
        raise argparse.ArgumentTypeError(f"unknown encoding {name}") from None
    return "utf-8-sig" if name == "utf-8" else name
