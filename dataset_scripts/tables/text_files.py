import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

MAX_LINE_CHARACTERS = 100_000_000


@contextmanager
def open_text(path: Path, encoding: str = "utf-8-sig", newline: str = "") -> Iterator[IO[str]]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding, newline=newline) as file:
            yield file
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig')} text ({error}); save it as UTF-8, "
            "or name its encoding, as in --encoding cp1252, utf-16 or gb18030"
        ) from None
    except (EOFError, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from None


def lines_of(file: IO[str]) -> Iterator[str]:
    while line := file.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise ValueError(f"{file.name} has a line over the limit of {MAX_LINE_CHARACTERS:,} characters")
        yield line
