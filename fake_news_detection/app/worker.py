"""The background thread. All of its work is written down beforehand, so a killed app goes on where it was."""

import json
import logging
import threading
from sqlite3 import Row
from typing import Any

from filelock import FileLock

from dataset_scripts.tables.writing import json_line
from modeling_shared.pipeline_detector import Result
from modeling_shared.posts.post_error import PostError

from .desk import Desk
from .marks import Marks

logger = logging.getLogger(__name__)

# A step holds the models for about a second, and then other people's posts get a turn.
TEXTS_PER_STEP = 64
PICTURES_PER_STEP = 8
IDLE_SECONDS = 5


class Worker(threading.Thread):
    def __init__(self, desk: Desk) -> None:
        super().__init__(daemon=True)
        self.desk = desk
        self.marks = Marks(desk)
        self.problem: str | None = None
        self._is_stopping = False
        self._among_apps = FileLock(desk.db.folder / ".worker.lock")

    def run(self) -> None:
        while not self._is_stopping:
            self.desk.has_work.clear()
            try:
                has_worked = self.step()
                self.problem = None
            except Exception as error:  # The page shows it, and the step is tried again.
                if self.problem != str(error):
                    logger.exception("error: the background work has paused")
                self.problem = str(error)
                has_worked = False
            if not has_worked and not self._is_stopping:
                self.desk.has_work.wait(IDLE_SECONDS)

    def stop(self) -> None:
        self._is_stopping = True
        self.desk.has_work.set()
        self.join()

    def step(self) -> bool:
        """Do what is most urgent: marks, then rows that someone waits for, then ranking. False if nothing is left."""
        with self._among_apps:
            return self.marks.store_some() or self._score_some("is_outdated") or self._score_some("is_unranked")

    def _score_some(self, flag: str) -> bool:
        # Rows with one picture come together, so that it is encoded once.
        order = "is_outdated DESC" if flag == "is_outdated" else "queue DESC, pictures"
        waiting = self.desk.db.rows(f"SELECT * FROM queue_rows WHERE {flag} ORDER BY {order} LIMIT ?", TEXTS_PER_STEP)
        rows = []
        pictures: set[str] = set()
        for row in waiting:
            if len(pictures) >= PICTURES_PER_STEP or row["is_outdated"] < waiting[0]["is_outdated"]:
                break
            rows.append(row)
            pictures.update(json.loads(row["pictures"]))
        if rows:
            self._score(rows)
        return bool(rows)

    def _score(self, rows: list[Row]) -> None:
        state = self.desk.memory_state()
        results = self.desk.score_all([self._post_of(row) for row in rows])
        # A row whose picture is missing has no result, but its text can still place it in the queue.
        failed = [row for row, result in zip(rows, results, strict=True) if "error" in result]
        by_text = self.desk.score_all([row["text"] for row in failed], with_memory=False)
        risk_by_text = {id(row): result["fake_probability"] for row, result in zip(failed, by_text, strict=True)}
        query = """UPDATE queue_rows SET result = ?, lean = ?,
            settled_by = (SELECT number FROM memory.verdicts WHERE id = ?), risk = iif(is_unranked, ?, risk),
            memory_state = ?, is_unranked = 0, is_outdated = 0 WHERE queue = ? AND row = ?"""
        with self.desk.db.transaction(writing=True):
            for row, result in zip(rows, results, strict=True):
                risk = risk_by_text[id(row)] if "error" in result else result["fake_probability"]
                outcome = (json_line(result), _lean(result), _settling_id(result), risk, state)
                self.desk.db.rows(query, *outcome, row["queue"], row["row"])

    def _post_of(self, row: Row) -> dict[str, Any]:
        images: list[object] = []
        try:
            images += map(self.desk.uploads.picture, json.loads(row["pictures"]))
            if row["problem"]:
                raise PostError(row["problem"])
        except PostError as error:
            images.append(error)
        features = getattr(self.desk.detect.model.config, "feature_column", None)
        extras = {features: json.loads(row["cells"]).get(features)} if features else {}
        return extras | {"text": row["text"], "images": images}


def _lean(result: Result) -> str:
    if "error" in result:
        return "unread"
    return "unsure" if result["unsure"] else result["label"]


def _settling_id(result: Result) -> str | None:
    agreeing = [entry["id"] for entry in result["evidence"] if entry["label"] == result["label"]]
    return agreeing[0] if agreeing and not result["unsure"] else None
