"""The results of a `detect` that has not finished, from which the same command goes on."""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO

import torch
from filelock import FileLock, Timeout

from dataset_scripts.tables.records import Record
from dataset_scripts.tables.table_posts import PostTable
from dataset_scripts.tables.writing import json_line
from fake_news_memory.store.verdict_store import VerdictStore
from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.pipeline_detector import Result
from modeling_shared.posts.post_error import PostError

from .records import pictures_or_errors

logger = logging.getLogger(__name__)

SUFFIX = ".unfinished"


class ResultJournal:
    """A line for each row: a digest of all that its result depends on, a tab, and the result.

    Lines are kept for as long as their digests hold, so a changed row, picture, checkpoint or memory is scored anew.
    """

    def __init__(self, file: IO[bytes], table: PostTable, run: str) -> None:
        self.file = file
        self.table = table
        self.run = run
        self.kept = 0
        end = 0
        file.seek(0)
        for line, record in zip(file, table.records(), strict=False):
            if not (line.startswith(self._digest(record)) and line.endswith(b"}\n")):
                break
            self.kept += 1
            end += len(line)
        file.seek(end)
        if file.readline().endswith(b"}\n"):
            logger.warning("warning: from row %d on, the unfinished run had other rows or settings", self.kept + 1)
        file.truncate(end)
        self.has_scores = bool(self.kept)

    def followed_by(self, results: Iterable[Result]) -> Iterator[Result]:
        """The results that were kept, and then these, each written as it comes."""
        self.file.seek(0)
        for kept_line in self.file:
            _, _, kept_result = kept_line.partition(b"\t")
            yield json.loads(kept_result)
        remaining_records = islice(self.table.records(), self.kept, None)
        for result, record in zip(results, remaining_records, strict=True):
            line = json_line(result)
            self.file.write(self._digest(record) + line.encode() + b"\n")
            self.file.flush()
            if "error" not in result:
                self.has_scores = True
            yield json.loads(line)  # As a resumed run would have it.

    def _digest(self, record: Record) -> bytes:
        pictures = None
        if not self.table.allow_urls:
            with suppress(PostError):
                pictures = pictures_or_errors(self.table, record)
        inputs = (self.run, record.origin, record.cells, record.problem, pictures)
        digest = hashlib.sha256(repr(inputs).encode())
        return f"{digest.hexdigest()[:16]}\t".encode()


@contextmanager
def result_journal(output: Path, table: PostTable, run: str) -> Iterator[ResultJournal]:
    """The journal beside `output`. It is deleted if the block ends well, or if it holds nothing of use."""
    path = output.with_name(output.name + SUFFIX)
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise OSError(f"another run is writing {output}") from None
    is_spent = False
    try:
        with path.open("a+b") as file:
            journal = ResultJournal(file, table, run)
            try:
                yield journal
                is_spent = True
            finally:
                if not journal.has_scores:
                    is_spent = True
    finally:
        if is_spent:
            path.unlink()
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)


def describe_run(model: DetectorModel, table: PostTable, memory: Path | None, options: object) -> str:
    """A digest of what every result depends on."""
    settings = (model.config.to_json_string(), table.columns, table.allow_outside_paths, table.allow_urls, options)
    memory_state = VerdictStore(memory, create=False).state() if memory else None
    digest = hashlib.sha256(repr((settings, memory_state)).encode())
    for tensor in model.trained_state().values():
        raw_bytes = tensor.cpu().flatten().view(torch.uint8).numpy()
        digest.update(raw_bytes.data)
    return digest.hexdigest()
