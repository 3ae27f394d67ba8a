"""The verdicts' pictures on disk. An album is the pictures of one post. Each album and picture is stored once."""

import json
from collections.abc import Iterable, Sequence
from sqlite3 import Row
from typing import NamedTuple

from .database import Database

MOST_ALBUMS = 32
_LISTED = "(SELECT value FROM json_each(?))"


class StoredWords(NamedTuple):
    """
    Args:
        lines: as JSON, with their places.
        claim: the main words, by which the picture is searched for.
        is_partly_read: they are from a thumbnail that is too small for some.
    """

    lines: str
    text: str
    claim: str
    is_partly_read: bool


class StoredPicture(NamedTuple):
    thumbnail: bytes
    regions: list[tuple[bytes, str, bytes]]  # vector, box, corners
    words: StoredWords


class PictureStore:
    """What writes must be called within a transaction."""

    def __init__(self, db: Database) -> None:
        self.db = db

    def number_of(self, digest: str) -> int | None:
        return next(iter(self.db.column("SELECT number FROM pictures WHERE digest = ?", digest)), None)

    def is_read_whole(self, digest: str) -> bool:
        return bool(self.db.rows("SELECT 1 FROM pictures WHERE digest = ? AND NOT is_partly_read", digest))

    def unread(self, count: int) -> list[Row]:
        """Those from an earlier format, whose words are still to be read."""
        return self.db.rows("SELECT number, digest, thumbnail FROM pictures WHERE lines IS NULL LIMIT ?", count)

    def count_unread(self) -> int:
        return self.db.column("SELECT count(*) FROM pictures WHERE lines IS NULL")[0]

    def region(self, number: int) -> Row | None:
        query = """SELECT picture, box, corners, thumbnail, lines FROM regions, corners, pictures
            WHERE regions.number = ? AND region = regions.number AND pictures.number = picture"""
        return next(iter(self.db.rows(query, number)), None)

    def regions_with_label(self, regions: Sequence[int], label: str) -> set[int]:
        query = """SELECT regions.number FROM json_each(?), regions WHERE regions.number = value AND EXISTS (
            SELECT 1 FROM album_pictures JOIN verdicts USING (album) WHERE picture = regions.picture AND label = ?)"""
        return set(self.db.column(query, json.dumps(regions), label))

    def in_album(self, album: int | None, columns: str = "*") -> list[Row]:
        query = f"SELECT {columns} FROM album_pictures JOIN pictures ON number = picture WHERE album = ? ORDER BY place"
        return self.db.rows(query, album) if album else []

    def own_claims(self, pictures: Iterable[int]) -> list[int]:
        """The claims of these pictures that are no verdict's text as well."""
        query = f"""SELECT claim FROM pictures WHERE number IN {_LISTED}
            AND NOT EXISTS (SELECT 1 FROM verdicts WHERE verdicts.claim = pictures.claim)"""
        return self.db.column(query, json.dumps(list(pictures)))

    def albums_with(self, pictures: Iterable[int]) -> list[int]:
        """Those that have any of these pictures. Where there are many, those that have the fewest others."""
        query = f"""SELECT album FROM album_pictures AS own WHERE picture IN {_LISTED} GROUP BY album
            ORDER BY (SELECT count(*) FROM album_pictures WHERE album = own.album) - count(*), album DESC LIMIT ?"""
        return self.db.column(query, json.dumps(list(pictures)), MOST_ALBUMS)

    def with_claims(self, claims: Iterable[int]) -> list[int]:
        query = f"SELECT number FROM pictures WHERE claim IN {_LISTED} ORDER BY number DESC LIMIT ?"
        return self.db.column(query, json.dumps(list(claims)), MOST_ALBUMS)

    def add(self, digest: str, picture: StoredPicture) -> int:
        """Without its words, which `put_words` adds."""
        (number,) = self.db.column(
            "INSERT INTO pictures (digest, thumbnail) VALUES (?, ?) RETURNING number", digest, picture.thumbnail
        )
        for vector, box, corners in picture.regions:
            self.db.rows("INSERT INTO regions VALUES (NULL, ?, ?, ?)", vector, number, box)
            self.db.rows("INSERT INTO corners VALUES (last_insert_rowid(), ?)", corners)
        return number

    def put_words(self, number: int, words: StoredWords, claim: int | None) -> list[int]:
        """Returns the claim that it had before, if any."""
        earlier = self.db.column("SELECT claim FROM pictures WHERE number = ? AND claim", number)
        query = "UPDATE pictures SET lines = ?, image_text = ?, claim = ?, is_partly_read = ? WHERE number = ?"
        self.db.rows(query, words.lines, words.text, claim, words.is_partly_read, number)
        return earlier

    def album_of(self, pictures: Sequence[int]) -> int | None:
        """The number of the album with just these pictures, which is made if there is none."""
        if not pictures:
            return None
        key = " ".join(map(str, pictures))
        if known := self.db.column("SELECT number FROM albums WHERE key = ?", key):
            return known[0]
        (album,) = self.db.column("INSERT INTO albums VALUES (NULL, ?) RETURNING number", key)
        for place, picture in enumerate(pictures):
            self.db.rows("INSERT INTO album_pictures VALUES (?, ?, ?)", album, place, picture)
        return album

    def drop_album(self, album: int) -> list[int]:
        """With those of its pictures that no other album has. Returns the claims that those had."""
        pictures = self.db.column("SELECT picture FROM album_pictures WHERE album = ?", album)
        self.db.rows("DELETE FROM albums WHERE number = ?", album)
        query = f"""DELETE FROM pictures WHERE number IN {_LISTED}
            AND NOT EXISTS (SELECT 1 FROM album_pictures WHERE picture = number) RETURNING claim"""
        return [claim for claim in self.db.column(query, json.dumps(pictures)) if claim]
