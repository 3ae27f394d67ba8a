"""The verdicts on disk, and those that they replaced. A picture or a claim that many share is stored once."""

import datetime
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from sqlite3 import Row
from typing import Any, NamedTuple

from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post_error import PostError

from ..posts import WrittenPost
from .claim_index import ClaimIndex, IndexEntry
from .database import Database
from .schema import claim_digest, insert_claim
from .verdicts import FIELDS, Verdict

PAGE = 256
_WITH_PICTURE = """SELECT verdicts.*, thumbnail, digest AS picture_digest
    FROM verdicts LEFT JOIN pictures ON picture = pictures.number"""

StoredVerdict = dict[str, Any]  # Its FIELDS, "added_by", "added_at" and "thumbnail".


class StoredPicture(NamedTuple):
    thumbnail: bytes
    regions: list[tuple[bytes, str, bytes]]  # vector, box, corners


class Descriptions(NamedTuple):
    """What the encoders made of the pictures and claims that the store lacks, by digest."""

    pictures: dict[str, StoredPicture]
    claims: dict[str, IndexEntry]


class VerdictStore:
    def __init__(self, folder: str | PathLike, create: bool = True) -> None:
        self.db = Database(folder, create)
        self.folder = self.db.file.parent
        self.claims = ClaimIndex(self.db)

    def __len__(self) -> int:
        return self.db.column("SELECT count(*) FROM verdicts")[0]

    def __iter__(self) -> Iterator[StoredVerdict]:
        """Oldest first, a page at a time, so that a slow reader holds up no writer."""
        last = 0
        while page := self.db.rows(f"{_WITH_PICTURE} WHERE verdicts.number > ? ORDER BY 1 LIMIT {PAGE}", last):
            yield from map(_public, page)
            last = page[-1]["number"]

    def state(self) -> tuple[object, ...]:
        """Differs whenever the verdicts do."""
        return self.db.file, *self.db.rows("SELECT count(*), max(number) FROM verdicts")[0]

    def get(self, id: str) -> StoredVerdict | None:
        row = self._row(id)
        return _public(row) if row else None

    def history(self, id: str) -> list[StoredVerdict]:
        """The verdicts that this id had before, oldest first, each also with "replaced_by" and "replaced_at"."""
        rows = self.db.rows("SELECT * FROM history WHERE id = ? ORDER BY number", id)
        added = ("thumbnail", "replaced_by", "replaced_at")
        return [json.loads(row["verdict"]) | {name: row[name] for name in added} for row in rows]

    def verdicts_on(self, post: WrittenPost, claims: Sequence[int]) -> list[StoredVerdict]:
        """Those on exactly this post, among the verdicts with its picture or one of these claims."""
        picture = self.picture_number(post.picture.digest) if post.picture else None
        query = f"{_WITH_PICTURE} WHERE picture = ? OR claim IN (SELECT value FROM json_each(?))"
        return [_public(row) for row in self.db.rows(query, picture, json.dumps(claims)) if _is_about(row, post)]

    def latest(self, count: int, **columns: int | None) -> list[Row]:
        """The verdicts with this `picture` or `claim`. Where there are more than `count`, that many of each label."""
        conditions = " AND ".join(["true", *(f"{name} IS ?" for name in columns)])
        query = f"SELECT * FROM verdicts WHERE {conditions}"
        rows = self.db.rows(f"{query} LIMIT ?", *columns.values(), count + 1)
        if len(rows) <= count:
            return rows
        query += " AND label IS ? ORDER BY date DESC, number DESC LIMIT ?"
        return [row for label in ("fake", "real", None) for row in self.db.rows(query, *columns.values(), label, count)]

    def picture_number(self, digest: str) -> int | None:
        return next(iter(self.db.column("SELECT number FROM pictures WHERE digest = ?", digest)), None)

    def effect_of(self, verdict: Verdict, replace: bool = False) -> str:
        """What storing it does: "added", "replaced" or "unchanged". Moving an id needs `replace`."""
        earlier = self._row(verdict.id)
        if earlier is None:
            return "added"
        if _is_about(earlier, verdict.post):
            is_same = _fields_to_store(verdict, earlier, replace) == fields_of(earlier)
            return "unchanged" if is_same else "replaced"
        if not replace:
            raise PostError(
                f"the id {verdict.id!r} has a verdict on another post; give this one its own, "
                "or move the id with --replace (in Python, replace=True)"
            )
        return "replaced"

    def claim_of(self, verdict: Verdict, replace: bool) -> tuple[str, str | None, str | None]:
        """The text, title and link that it will be stored with."""
        fields = _fields_to_store(verdict, self._row(verdict.id), replace)
        return fields["text"], fields["title"], fields["link"]

    def write(self, verdicts: Sequence[Verdict], descriptions: Descriptions, replace: bool, by: str) -> None:
        """Within a transaction, store verdicts. Each one that they replace goes into the history."""
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        replaced = []
        for verdict in verdicts:
            if self.effect_of(verdict, replace) == "unchanged":
                continue
            earlier = self._row(verdict.id)
            fields = _fields_to_store(verdict, earlier, replace)
            if earlier:
                self._retire(earlier, by, now)
                replaced.append(earlier)
            picture = self._store_picture(verdict.post.picture, descriptions.pictures)
            claim = self._store_claim(fields, descriptions.claims)
            values = [*(fields | {"extra": json.dumps(fields["extra"])}).values(), by, now, picture, claim]
            self.db.rows(f"INSERT INTO verdicts VALUES (NULL{', ?' * len(values)})", *values)
        self._drop_unused(replaced)

    def remove(self, ids: Iterable[str]) -> None:
        """Erase verdicts and their history, all or none."""
        with self.db.transaction(writing=True):
            rows = {id: self._row(id) for id in ids}
            if unknown := [id for id, row in rows.items() if row is None]:
                raise ValueError(f"no verdict has the id {', '.join(map(repr, unknown))}; nothing was removed")
            for id in rows:
                self.db.rows("DELETE FROM verdicts WHERE id = ?", id)
                self.db.rows("DELETE FROM history WHERE id = ?", id)
            self._drop_unused(row for row in rows.values() if row)
            self.claims.erase_dropped_terms()

    def _row(self, id: str) -> Row | None:
        return next(iter(self.db.rows(f"{_WITH_PICTURE} WHERE id = ?", id)), None)

    def _retire(self, row: Row, by: str, now: str) -> None:
        verdict = _public(row)
        thumbnail = verdict.pop("thumbnail")
        self.db.rows(
            "INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?)", row["id"], json.dumps(verdict), thumbnail, by, now
        )
        self.db.rows("DELETE FROM verdicts WHERE id = ?", row["id"])

    def _store_picture(self, picture: Picture | None, described: Mapping[str, StoredPicture]) -> int | None:
        if picture is None:
            return None
        if number := self.picture_number(picture.digest):
            return number
        thumbnail, regions = described[picture.digest]
        self.db.rows("INSERT INTO pictures VALUES (NULL, ?, ?)", picture.digest, thumbnail)
        number = self.picture_number(picture.digest)
        for vector, box, corners in regions:
            self.db.rows("INSERT INTO regions VALUES (NULL, ?, ?, ?)", vector, number, box)
            self.db.rows("INSERT INTO corners VALUES (last_insert_rowid(), ?)", corners)
        return number

    def _store_claim(self, fields: Mapping[str, Any], described: Mapping[str, IndexEntry]) -> int | None:
        claim = (fields["text"], fields["title"], fields["link"])
        number = insert_claim(self.db.connection, *claim)
        if number and not self.claims.has(claim_digest(*claim)):
            self.claims.put(number, described[claim_digest(*claim)])
        return number

    def _drop_unused(self, deleted: Iterable[Row]) -> None:
        for row in deleted:
            if not self.db.rows("SELECT 1 FROM verdicts WHERE picture = ? LIMIT 1", row["picture"]):
                self.db.rows("DELETE FROM pictures WHERE number = ?", row["picture"])
            if row["claim"] and not self.db.rows("SELECT 1 FROM verdicts WHERE claim = ? LIMIT 1", row["claim"]):
                self.claims.drop(row["claim"])
                self.db.rows("DELETE FROM claims WHERE number = ?", row["claim"])


def fields_of(row: Row) -> dict[str, Any]:
    return {name: row[name] for name in FIELDS} | {"extra": json.loads(row["extra"])}


def _public(row: Row) -> StoredVerdict:
    return fields_of(row) | {name: row[name] for name in ("added_by", "added_at", "thumbnail")}


def _is_about(row: Row, post: WrittenPost) -> bool:
    """Whether a stored verdict is on this post. An export has the picture's thumbnail in its place."""
    digests = [row["picture_digest"], hashlib.sha256(row["thumbnail"]).hexdigest()] if row["picture"] else [None]
    is_same_picture = (post.picture and post.picture.digest) in digests
    return is_same_picture and WrittenPost(row["text"], post.picture).identity() == post.identity()


def _fields_to_store(verdict: Verdict, earlier: Row | None, replace: bool) -> dict[str, Any]:
    """One that agrees with an earlier verdict on its post keeps the fields that it lacks; with `replace`, the date."""
    fields = {name: getattr(verdict, name) for name in FIELDS}
    if earlier and earlier["label"] == verdict.label and _is_about(earlier, verdict.post):
        for name, value in fields_of(earlier).items():
            if name == "date" or not replace:
                fields[name] = value | verdict.extra if name == "extra" else fields[name] or value
    fields["date"] = fields["date"] or datetime.date.today().isoformat()
    return fields
