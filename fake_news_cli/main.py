import argparse
import importlib
import io
import logging
import os
import re
import sys
from collections.abc import Sequence
from importlib.metadata import version

from .terminal import PrintableFormatter, printable_lines

COMMANDS = {
    "prepare": "make a dataset from a benchmark or your own table",
    "annotate": "add a teacher's reasoning or verdicts to a dataset",
    "audit": "report a dataset's copies, conflicts and shortcuts",
    "train": "train a checkpoint on a dataset",
    "evaluate": "measure a checkpoint on a dataset, with intervals, slices and a report",
    "experiments": "rerun the two papers' tables and the plain baselines, over seeds",
    "calibrate": "fit a checkpoint's probabilities to your own labelled posts",
    "detect": "score the posts in a table",
    "memory": "add, search, remove, list or export the verdicts that posts are matched to",
    "app": "serve the review app",
    "push": "upload a checkpoint or a dataset to the Hub",
    "export": "write a checkpoint as an ONNX graph",
    "download": "fetch all that a checkpoint needs to run offline",
    "cache": "show or clear the cache of encoded features",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="fake-news", description="Tell fake social posts from real ones.")
    parser.add_argument("--version", action="version", version=version("fake-news-detection"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    chosen, arguments = parser.parse_known_args(argv)
    _set_up_output()
    # oneDNN would keep a kernel for each of 1,024 batch shapes: 0.1 GB, for no gain in speed.
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "32")
    try:
        # Only the chosen command is imported, so none pays for another's libraries.
        return importlib.import_module(f"fake_news_cli.{chosen.command}").main(_with_hyphens(arguments)) or 0
    except BrokenPipeError:  # As in `fake-news detect ... | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError) as error:
        print(f"error: {printable_lines(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except _network_error() as error:
        print(f"error: the connection failed ({error}); run the command again to go on", file=sys.stderr)
        return 1


def _with_hyphens(arguments: list[str]) -> list[str]:
    """Every flag is defined with hyphens, and may be typed with underscores. What follows "--" is no flag."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    flags = [re.sub(r"^--[a-z_-]+(?==|$)", lambda flag: flag[0].replace("_", "-"), one) for one in arguments[:end]]
    return flags + arguments[end:]


def _network_error() -> type[Exception]:
    """The Hub's client raises these, which are no OSErrors. Imported only after a failure, so --help stays quick."""
    import httpx2

    return httpx2.TransportError


def _set_up_output() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON Lines is UTF-8 whatever the locale.
    handler = logging.StreamHandler()
    handler.setFormatter(PrintableFormatter())
    for package in ("fake_news_cli", "fake_news_detection", "fake_news_memory", "dataset_scripts"):
        logger = logging.getLogger(package)
        logger.handlers = [handler]
        logger.propagate = False
        logger.setLevel(logging.INFO)
