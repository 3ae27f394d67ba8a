"""A table's rows as a queue keeps them: each with its post, its own cells and its group of near-copies."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from dataset_scripts.copies import Copies, hash_pictures
from dataset_scripts.corpus import Row
from dataset_scripts.tables.records import Record
from dataset_scripts.tables.writing import json_line
from fake_news_memory.posts import WrittenPost, post_key
from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post import clean_text
from modeling_shared.posts.post_error import PostError
from modeling_shared.posts.values import repair_surrogates

from ..detection.records import pictures_or_errors, with_own_columns
from .tables import UploadedTable

MAX_QUEUE_ROWS = 10_000
# Of distinct posts. One mark can settle a group, so a reviewer must be able to look all of it over.
MAX_GROUP_POSTS = 50


@dataclass
class QueueRow:
    """`problem` says why the row, or one of its pictures, could not be read."""

    origin: str
    cells: str
    text: str = ""
    pictures: list[Picture] = field(default_factory=list)
    problem: str | None = None
    first_of_group: int = 0

    @cached_property
    def key(self) -> str:
        """That of its post. A row with nothing to read is known by its cells."""
        digests = [picture.digest for picture in self.pictures]
        if has_post(self.text, digests):
            return post_key(self.text, digests)
        return hashlib.sha256(f"{self.origin} {self.cells}".encode()).hexdigest()[:32]


def has_post(text: str, picture_digests: list[str]) -> bool:
    try:
        return bool(picture_digests or WrittenPost.of(text))
    except PostError:
        return False


def read_rows(table: UploadedTable) -> list[QueueRow]:
    records = list(islice(table.records(), MAX_QUEUE_ROWS + 1))
    if not 0 < len(records) <= MAX_QUEUE_ROWS:
        raise ValueError(f"a queue has from 1 to {MAX_QUEUE_ROWS:,} rows; score more with `fake-news detect`")
    rows = [_read_row(record, table) for record in records]
    hashes = hash_pictures(picture for row in rows for picture in row.pictures)
    for row in rows:
        readable = [picture for picture in row.pictures if not isinstance(hashes[picture], PostError)]
        if readable != row.pictures:
            row.problem = row.problem or f"{row.origin}: its picture is damaged, too large, or not a picture"
            row.pictures = readable
    copies = Copies([Row("", row.text, next(iter(row.pictures), None)) for row in rows], hashes)
    _group(rows, copies.groups.tolist())
    return rows


def _read_row(record: Record, table: UploadedTable) -> QueueRow:
    row = QueueRow(record.origin, json_line(with_own_columns({}, record, table)))
    try:
        record.check()
        text = table.text(record)
        clean_text(text)  # It refuses one that is too long.
        row.text = repair_surrogates(text)
        found = pictures_or_errors(table, record)
        row.pictures = list(dict.fromkeys(_kept(one, table) for one in found if isinstance(one, Picture)))
        if errors := [one for one in found if isinstance(one, PostError)]:
            raise errors[0]
    except PostError as error:
        row.problem = repair_surrogates(f"{record.origin}: {error}")
    return row


def _kept(picture: Picture, table: UploadedTable) -> Picture:
    """One that is embedded in the table joins the uploads."""
    if isinstance(picture.source, bytes):
        return Picture(picture.digest, table.uploads.path(table.uploads.add(picture.source)))
    return picture


def _group(rows: list[QueueRow], clusters: list[int]) -> None:
    """A group is named after its first row. A cluster of many posts is cut into several."""
    sizes: Counter[int] = Counter()
    part_of: dict[tuple[int, str], int] = {}
    firsts: dict[tuple[int, int], int] = {}
    for number, (row, cluster) in enumerate(zip(rows, clusters, strict=True), 1):
        post = (cluster, row.key)
        if post not in part_of:
            part_of[post] = sizes[cluster] // MAX_GROUP_POSTS
            sizes[cluster] += 1
        row.first_of_group = firsts.setdefault((cluster, part_of[post]), number)
