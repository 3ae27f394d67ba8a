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

from ..posts import Thumbnail, WrittenPost
from .claim_index import ClaimIndex, IndexEntry
from .database import Database
from .pictures import PictureStore, StoredPicture, StoredWords
from .schema import Claim, claim_digest, insert_claim
from .verdicts import FIELDS, Verdict

PAGE = 256
PARTLY_READ = "its thumbnail is too small to read all of its words; add the verdict again with the full picture"

# Its FIELDS, "added_by", "added_at", "image_text", "warnings", its "thumbnails" and the first as "thumbnail".
StoredVerdict = dict[str, Any]


class Descriptions(NamedTuple):
    """What the encoders made of the pictures and claims that the store lacks, by digest."""

    pictures: dict[str, StoredPicture]
    claims: dict[str, IndexEntry]


class VerdictStore:
    def __init__(self, folder: str | PathLike, create: bool = True) -> None:
        self.db = Database(folder, create)
        self.folder = self.db.file.parent
        self.claims = ClaimIndex(self.db)
        self.pictures = PictureStore(self.db)

    def __len__(self) -> int:
        return self.db.column("SELECT count(*) FROM verdicts")[0]

    def __iter__(self) -> Iterator[StoredVerdict]:
        """Oldest first, a page at a time, so that a slow reader holds up no writer."""
        last = 0
        while True:
            with self.db.transaction():
                rows = self.db.rows("SELECT * FROM verdicts WHERE number > ? ORDER BY number LIMIT ?", last, PAGE)
                page = [self.public(row) for row in rows]
            if not page:
                return
            yield from page
            last = rows[-1]["number"]

    def state(self) -> tuple[object, ...]:
        """Differs whenever the verdicts do."""
        return self.db.file, *self.db.rows("SELECT count(*), max(number) FROM verdicts")[0]

    def get(self, id: str) -> StoredVerdict | None:
        with self.db.transaction():
            row = self._row(id)
            return self.public(row) if row else None

    def public(self, row: Row) -> StoredVerdict:
        pictures = self.pictures.in_album(row["album"])
        return {
            **fields_of(row),
            "added_by": row["added_by"],
            "added_at": row["added_at"],
            "image_text": joined_words(picture["image_text"] for picture in pictures),
            "warnings": [PARTLY_READ] if any(picture["is_partly_read"] for picture in pictures) else [],
            **_with_first([picture["thumbnail"] for picture in pictures]),
        }

    def history(self, id: str) -> list[StoredVerdict]:
        """The verdicts that this id had before, oldest first, each also with "replaced_by" and "replaced_at"."""
        entries = []
        for row in self._history_rows(id):
            thumbnails = self.db.column("SELECT thumbnail FROM history_pictures WHERE entry = ?", row["number"])
            replacement = {name: row[name] for name in ("replaced_by", "replaced_at")}
            entries.append(json.loads(row["verdict"]) | _with_first(thumbnails) | replacement)
        return entries

    def verdicts_on(self, post: WrittenPost) -> list[StoredVerdict]:
        with self.db.transaction():
            return [self.public(row) for row in self.db.rows("SELECT * FROM verdicts WHERE post_key = ?", post.key)]

    def as_given(self, id: str, place_in_history: int | None = None) -> dict[str, Any]:
        """A verdict, or an earlier one of its id, as `Verdict.of` takes it: its thumbnails stand for its pictures."""
        with self.db.transaction():
            if place_in_history is not None:
                entry = self._history_rows(id)[place_in_history]
                fields = json.loads(entry["verdict"])
                pictures = self.db.rows("SELECT * FROM history_pictures WHERE entry = ?", entry["number"])
            else:
                row = self._existing_row(id)
                fields, pictures = fields_of(row), self.pictures.in_album(row["album"])
        images = [_thumbnail_of(one) if one["digest"] else one["thumbnail"] for one in pictures]
        return fields | {"images": images}

    def latest(self, count: int, **columns: int | None) -> list[Row]:
        """The verdicts with this `album` or `claim`. Where there are more than `count`, that many of each label."""
        conditions = " AND ".join(["true", *(f"{name} IS ?" for name in columns)])
        query = f"SELECT * FROM verdicts WHERE {conditions}"
        rows = self.db.rows(f"{query} LIMIT ?", *columns.values(), count + 1)
        if len(rows) <= count:
            return rows
        query += " AND label IS ? ORDER BY date DESC, number DESC LIMIT ?"
        return [row for label in ("fake", "real", None) for row in self.db.rows(query, *columns.values(), label, count)]

    def effect_of(self, verdict: Verdict, replace: bool = False) -> str:
        """What storing it does: "added", "replaced" or "unchanged". Moving an id needs `replace`."""
        earlier = self._row(verdict.id)
        if earlier is None:
            return "added"
        if self._is_about(earlier, verdict.post):
            is_same = self._fields_to_store(verdict, earlier, replace) == fields_of(earlier)
            return "unchanged" if is_same and not self._brings_words(verdict.post) else "replaced"
        if not replace:
            raise PostError(
                f"the id {verdict.id!r} has a verdict on another post; give this one its own, "
                "or move the id with --replace (in Python, replace=True)"
            )
        return "replaced"

    def claim_of(self, verdict: Verdict, replace: bool) -> Claim:
        """The text, title and link that it will be stored with."""
        fields = self._fields_to_store(verdict, self._row(verdict.id), replace)
        return fields["text"], fields["title"], fields["link"]

    def write(self, verdicts: Sequence[Verdict], descriptions: Descriptions, replace: bool, by: str) -> None:
        """Within a transaction, store verdicts. Each one that they replace goes into the history."""
        replaced = []
        for verdict in verdicts:
            if self.effect_of(verdict, replace) == "unchanged":
                continue
            earlier = self._row(verdict.id)
            fields = self._fields_to_store(verdict, earlier, replace)
            post = self._with_full_pictures(verdict.post, earlier)
            if earlier:
                self._retire(earlier, by)
                replaced.append(earlier)
            album = self.pictures.album_of([self._store_picture(one, descriptions) for one in post.pictures])
            claim = self._store_claim((fields["text"], fields["title"], fields["link"]), descriptions.claims)
            values = [*(fields | {"extra": json.dumps(fields["extra"])}).values()]
            values += [verdict.added_by or by, now(), album, claim, post.key]
            self.db.rows(f"INSERT INTO verdicts VALUES (NULL{', ?' * len(values)})", *values)
        self._drop_unused(replaced)

    def withdraw(self, id: str, by: str) -> None:
        """Move a verdict into its id's history."""
        with self.db.transaction(writing=True):
            row = self._existing_row(id)
            self._retire(row, by)
            self._drop_unused([row])

    def remove(self, ids: Iterable[str]) -> None:
        """Erase verdicts and their history, all or none."""
        with self.db.transaction(writing=True):
            rows = {id: self._row(id) for id in ids}
            if unknown := [id for id, row in rows.items() if row is None and not self.history(id)]:
                raise ValueError(f"no verdict has the id {', '.join(map(repr, unknown))}; nothing was removed")
            for id in rows:
                self.db.rows("DELETE FROM verdicts WHERE id = ?", id)
                self.db.rows("DELETE FROM history WHERE id = ?", id)
            self._drop_unused(row for row in rows.values() if row)
            self.claims.erase_dropped_terms()

    def put_words(self, picture: int, words: StoredWords, described: Mapping[str, IndexEntry]) -> None:
        """Within a transaction, give a stored picture its words."""
        claim = self._store_claim((words.claim, None, None), described)
        self._drop_unused_claims(self.pictures.put_words(picture, words, claim))

    def _row(self, id: str) -> Row | None:
        return next(iter(self.db.rows("SELECT * FROM verdicts WHERE id = ?", id)), None)

    def _history_rows(self, id: str) -> list[Row]:
        return self.db.rows("SELECT * FROM history WHERE id = ? ORDER BY number", id)

    def _existing_row(self, id: str) -> Row:
        if row := self._row(id):
            return row
        raise ValueError(f"no verdict has the id {id!r}")

    def _retire(self, row: Row, by: str) -> None:
        verdict = fields_of(row) | {name: row[name] for name in ("added_by", "added_at")}
        query = "INSERT INTO history VALUES (NULL, ?, ?, ?, ?) RETURNING number"
        (entry,) = self.db.column(query, row["id"], json.dumps(verdict), by, now())
        for picture in self.pictures.in_album(row["album"], "digest, thumbnail, lines, is_partly_read"):
            self.db.rows("INSERT INTO history_pictures VALUES (?, ?, ?, ?, ?)", entry, *picture)
        self.db.rows("DELETE FROM verdicts WHERE id = ?", row["id"])

    def _store_picture(self, picture: Picture, descriptions: Descriptions) -> int:
        number = self.pictures.number_of(picture.digest)
        if number and (isinstance(picture, Thumbnail) or self.pictures.is_read_whole(picture.digest)):
            return number
        described = descriptions.pictures[picture.digest]
        number = number or self.pictures.add(picture.digest, described)
        self.put_words(number, described.words, descriptions.claims)
        return number

    def _store_claim(self, claim: Claim, described: Mapping[str, IndexEntry]) -> int | None:
        number = insert_claim(self.db.connection, *claim)
        if number and not self.claims.has(claim_digest(*claim)):
            self.claims.put(number, described[claim_digest(*claim)])
        return number

    def _drop_unused(self, deleted: Iterable[Row]) -> None:
        for row in deleted:
            claims = [row["claim"]] if row["claim"] else []
            if row["album"] and not self.db.rows("SELECT 1 FROM verdicts WHERE album = ? LIMIT 1", row["album"]):
                claims += self.pictures.drop_album(row["album"])
            self._drop_unused_claims(claims)

    def _drop_unused_claims(self, claims: Iterable[int]) -> None:
        query = "SELECT 1 FROM verdicts WHERE claim = ? UNION ALL SELECT 1 FROM pictures WHERE claim = ? LIMIT 1"
        for claim in claims:
            if not self.db.rows(query, claim, claim):
                self.claims.drop(claim)
                self.db.rows("DELETE FROM claims WHERE number = ?", claim)

    def _is_about(self, row: Row, post: WrittenPost) -> bool:
        """Whether a stored verdict is on this post. An export has a picture's thumbnail in its place."""
        stored = self.pictures.in_album(row["album"], "digest, thumbnail")
        digests = [{one["digest"], hashlib.sha256(one["thumbnail"]).hexdigest()} for one in stored]
        given = {picture.digest for picture in post.pictures}
        has_its_pictures = len(given) == len(digests) and all(given & names for names in digests)
        return has_its_pictures and WrittenPost(row["text"], post.pictures).identity() == post.identity()

    def _with_full_pictures(self, post: WrittenPost, earlier: Row | None) -> WrittenPost:
        """An export has thumbnails, which must not take the place of the pictures that they were made from."""
        stored = self.pictures.in_album(earlier["album"]) if earlier else []
        by_thumbnail = {hashlib.sha256(one["thumbnail"]).hexdigest(): _thumbnail_of(one) for one in stored}
        return WrittenPost(post.text, tuple(by_thumbnail.get(one.digest, one) for one in post.pictures))

    def _brings_words(self, post: WrittenPost) -> bool:
        """Whether it has the full picture of a thumbnail that was too small to read."""
        query = "SELECT 1 FROM pictures WHERE digest = ? AND is_partly_read"
        return any(self.db.rows(query, one.digest) for one in post.pictures if not isinstance(one, Thumbnail))

    def _fields_to_store(self, verdict: Verdict, earlier: Row | None, replace: bool) -> dict[str, Any]:
        """One that agrees with the earlier verdict on its post keeps the fields it lacks; with `replace`, the date."""
        fields = {name: getattr(verdict, name) for name in FIELDS}
        if earlier and earlier["label"] == verdict.label and self._is_about(earlier, verdict.post):
            for name, value in fields_of(earlier).items():
                if name == "date" or not replace:
                    fields[name] = value | verdict.extra if name == "extra" else fields[name] or value
        fields["date"] = fields["date"] or datetime.date.today().isoformat()
        return fields


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


def fields_of(row: Row) -> dict[str, Any]:
    return {name: row[name] for name in FIELDS} | {"extra": json.loads(row["extra"])}


def joined_words(image_texts: Iterable[str | None]) -> str | None:
    """The words of a post's pictures, with an empty line between two pictures'."""
    return "\n\n".join(filter(None, image_texts)) or None


def _thumbnail_of(picture: Row) -> Thumbnail:
    return Thumbnail(picture["digest"], picture["thumbnail"], picture["lines"], bool(picture["is_partly_read"]))


def _with_first(thumbnails: list[bytes]) -> dict[str, Any]:
    return {"thumbnail": next(iter(thumbnails), None), "thumbnails": thumbnails}
