"""Open a text file, which may be gzipped."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from .errors import TableError

MAX_LINE_CHARACTERS = 100_000_000


@contextmanager
def open_text(path: Path, encoding: str | None = None, newline: str = "") -> Iterator[IO[str]]:
    """Without `encoding` the file is UTF-8, or the UTF-16 or UTF-32 that its byte-order mark says."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            encoding = encoding or json.detect_encoding(file.peek(4))
            yield io.TextIOWrapper(file, encoding, newline=newline)
    except UnicodeError as error:
        raise TableError(
            path,
            f"is not {str(encoding).removesuffix('-sig')} text ({error})",
            edit="save it as UTF-8 or as a workbook",
            flag="name its encoding, as in --encoding cp1252 or gb18030",
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise TableError(path, f"is not a whole gzip file: {error}") from None


def lines_of(file: IO[str]) -> Iterator[str]:
    while line := file.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise TableError(Path(file.name), f"has a line over the limit of {MAX_LINE_CHARACTERS:,} characters")
        yield line
