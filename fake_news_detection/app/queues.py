"""The stored queues: adding one, reading it, and each reviewer's place in it."""

import json
from collections.abc import Sequence
from sqlite3 import Row
from typing import Any

from fake_news_memory.store.verdict_store import now

from ..detection.result_files import post_columns
from .desk import Desk
from .queue_rows import read_rows
from .standing import Standing, standing_verdicts
from .tables import UploadedTable

EXCERPT_CHARACTERS = 140
_IS_SETTLED = "EXISTS (SELECT 1 FROM memory.verdicts WHERE number = settled_by)"


class Queues:
    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self.db = desk.db

    def add(self, table: UploadedTable, reviewer: str) -> int:
        """Store the table's rows, which are then ranked in the background."""
        rows = read_rows(table)
        about = (table.path.name, reviewer, now(), json.dumps(post_columns(table)))
        query = """INSERT INTO queue_rows (queue, row, first_of_group, post_key, problem, text, pictures, cells)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?)"""
        values = [
            (
                row.first_of_group,
                row.key,
                row.problem,
                row.text,
                json.dumps([one.digest for one in row.pictures]),
                row.cells,
            )
            for row in rows
        ]
        with self.db.transaction(writing=True):
            (queue,) = self.db.column("INSERT INTO queues VALUES (NULL, ?, ?, ?, ?) RETURNING number", *about)
            self.db.connection.executemany(query, [(queue, number, *row) for number, row in enumerate(values, 1)])
        self.desk.has_work.set()
        return queue

    def all(self) -> list[dict[str, Any]]:
        """Newest first."""
        query = """SELECT number, name, added_by, added_at,
            (SELECT max(row) FROM queue_rows WHERE queue = number) AS size FROM queues ORDER BY number DESC"""
        return [dict(row) for row in self.db.rows(query)]

    def about(self, queue: int) -> Row:
        if found := self.db.rows("SELECT * FROM queues WHERE number = ?", queue):
            return found[0]
        raise ValueError("this queue has been deleted")

    def delete(self, queue: int) -> None:
        """Its marks stay, as verdicts."""
        self.db.rows("DELETE FROM queues WHERE number = ?", queue)
        self.delete_unused_uploads()

    def delete_unused_uploads(self, is_in_use: bool = True) -> None:
        query = """SELECT value FROM queue_rows, json_each(pictures)
            UNION SELECT value FROM new_marks, json_each(pictures)"""
        self.desk.uploads.delete_all_but(set(self.db.column(query)), is_in_use)

    def rank_again(self, queue: int) -> None:
        self.db.rows("UPDATE queue_rows SET is_unranked = 1 WHERE queue = ?", queue)
        self.desk.has_work.set()

    def count_unranked(self, queue: int) -> int:
        return self.db.column("SELECT count(*) FROM queue_rows WHERE queue = ? AND is_unranked", queue)[0]

    def outline(self, queue: int) -> list[list[Any]]:
        """For each row, what never changes: the first row of its group, its key, how its text starts, and a picture."""
        excerpt = f"substr(text, 1, {EXCERPT_CHARACTERS})"
        return self._each_row(queue, f"first_of_group, post_key, {excerpt}, json_extract(pictures, '$[0]')")

    def states(self, queue: int) -> list[tuple[float | None, str]]:
        """For each row its risk, and "marked fake", "known real", "fake", "unsure", "waiting" or the like."""
        rows = self._each_row(queue, f"post_key, round(risk, 4), lean, {_IS_SETTLED}, settled_by")
        standing = standing_verdicts(self.db, [row[0] for row in rows])
        return [(risk, _state(standing.get(key, []), *outcome)) for key, risk, *outcome in rows]

    def rows(self, queue: int, numbers: Sequence[int] | None = None) -> list[Row]:
        query = "SELECT * FROM queue_rows WHERE queue = ?"
        if numbers is None:
            return self.db.rows(f"{query} ORDER BY row", queue)
        rows = self.db.rows(f"{query} AND row IN (SELECT value FROM json_each(?))", queue, json.dumps(numbers))
        if len(rows) < len(set(numbers)) or not rows:
            raise ValueError("this row is in no queue; its queue may have been deleted")
        return rows

    def bring_up_to_date(self, row: Row) -> bool:
        """Whether its result is current. If it is not, it is scored again before any other."""
        if row["memory_state"] == self.desk.memory_state():
            return True
        if row["is_outdated"] < 2:
            self.db.rows("UPDATE queue_rows SET is_outdated = 2 WHERE queue = ? AND row = ?", row["queue"], row["row"])
        self.desk.has_work.set()
        return False

    def place(self, queue: int, reviewer: str) -> dict[str, Any]:
        places = self.db.column("SELECT place FROM places WHERE queue = ? AND reviewer = ?", queue, reviewer)
        return json.loads(places[0]) if places else {}

    def keep_place(self, queue: int, reviewer: str, place: dict[str, Any]) -> None:
        self.about(queue)
        self.db.rows("INSERT OR REPLACE INTO places VALUES (?, ?, ?)", queue, reviewer, json.dumps(place))

    def _each_row(self, queue: int, columns: str) -> list[list[Any]]:
        """As one JSON value: fetching row by row would wait for the ranking thread at each."""
        query = f"SELECT json_group_array(json_array(row, {columns})) FROM queue_rows WHERE queue = ?"
        return [row[1:] for row in sorted(json.loads(self.db.column(query, queue)[0]))]


def _state(verdicts: list[Standing], lean: str | None, is_settled: int, settled_by: int | None) -> str:
    labels = {verdict.label for verdict in verdicts}
    if labels:
        return f"marked {labels.pop()}" if len(labels) == 1 else "disputed"
    if settled_by:
        return f"known {lean}" if is_settled else "unsure"
    return lean or "waiting"
