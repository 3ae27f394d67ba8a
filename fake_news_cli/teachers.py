"""The teacher that a command's arguments name."""

import argparse
from pathlib import Path

from dataset_scripts.teacher.questions import Teacher

from .arguments import at_least


def add_teacher_arguments(group: argparse._ActionsContainer) -> None:
    add = group.add_argument
    add("--base-url", metavar="URL", help="an OpenAI-compatible server; without it the model runs here")
    add("--concurrency", type=at_least(1), default=8, metavar="N", help="requests at once (default: %(default)s)")
    add("--timeout", type=at_least(0.001, float), default=120, metavar="SECONDS", help="default: %(default)s")
    add("--retries", type=at_least(0), default=5, metavar="N", help="default: %(default)s")
    add("--batch-size", type=at_least(1), default=8, metavar="N", help="of a local model (default: %(default)s)")


def open_teacher(name: str, args: argparse.Namespace, max_requests: int | None = None) -> tuple[Teacher, str]:
    """The teacher, and a name for it that holds no local path."""
    public_name = Path(name).name if Path(name).is_absolute() or Path(name).is_dir() else name
    # Imported late, since each needs a library that is slow to load.
    if args.base_url:
        from dataset_scripts.teacher.server import ServerTeacher

        server = ServerTeacher(name, args.base_url, args.concurrency, args.timeout, args.retries, max_requests)
        return server, public_name
    from dataset_scripts.teacher.local import LocalTeacher

    return LocalTeacher(name, args.batch_size), public_name
