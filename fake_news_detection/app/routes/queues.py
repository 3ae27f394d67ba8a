"""The queue screen."""

import json
import tempfile
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from ..advice import advise
from ..calls import Calls
from ..exports import export_queue
from ..marks import marked_post
from ..standing import standing_verdicts
from ..tables import UploadedTable, opened, preview
from .common import MarkRequest, Reviewer, TableRequest

# Names that no table has, so that a column that was not chosen is not read.
NOT_CHOSEN = {role: (f"no {role} column was chosen",) for role in ("id", "text", "image")}


class RowsMarkRequest(MarkRequest):
    rows: list[int]
    keys: list[str] | None = None  # Of their posts. A mark may have waited while the app was given another memory.


class Place(BaseModel):
    row: int
    order: Literal["riskiest", "safest", "file"]
    at: float


def queue_routes(calls: Calls) -> APIRouter:
    router = APIRouter()
    desk = calls.desk
    queues = calls.queues

    @router.post("/columns")
    def columns(given: TableRequest) -> Any:
        with opened(given.table, desk.uploads) as path:
            return preview(path)

    @router.get("/queues")
    def all_queues() -> Any:
        return queues.all()

    @router.post("/queues")
    def add(given: TableRequest, reviewer: Reviewer) -> Any:
        if given.pictures and "image" not in given.columns:
            raise ValueError("choose the column that names the pictures")
        if not given.columns.keys() & {"text", "image"}:
            raise ValueError("choose the column with the posts' text, or with their pictures")
        with opened(given.table, desk.uploads) as path:
            table = UploadedTable(path, given.pictures, desk.uploads, {str(k): v for k, v in given.columns.items()})
            table.roles = NOT_CHOSEN
            return {"queue": queues.add(table, reviewer)}

    @router.get("/queues/{queue}")
    def outline(queue: int, reviewer: Reviewer) -> Response:
        name = queues.about(queue)["name"]
        return JSONResponse({"name": name, "rows": queues.outline(queue), "place": queues.place(queue, reviewer)})

    @router.get("/queues/{queue}/states")
    def states(queue: int, since: str = "") -> Response:
        queues.about(queue)
        revision = f"{desk.db.revision()} {desk.memory_state()}"
        answer: dict[str, Any] = {"revision": revision, "problem": calls.worker.problem}
        if revision != since:
            answer |= {"states": queues.states(queue), "unranked": queues.count_unranked(queue)}
        return JSONResponse(answer)

    @router.get("/queues/{queue}/rows/{number}")
    def row(queue: int, number: int) -> Any:
        (row,) = queues.rows(queue, [number])
        result = json.loads(row["result"] or "null")
        verdicts = standing_verdicts(desk.db, [row["post_key"]]).get(row["post_key"], [])
        post = {"text": row["text"], "pictures": json.loads(row["pictures"]), "cells": json.loads(row["cells"])}
        return post | {"result": result, "is_current": queues.bring_up_to_date(row), **advise(result, verdicts)}

    @router.post("/queues/{queue}/marks")
    def mark(queue: int, given: RowsMarkRequest, reviewer: Reviewer) -> Any:
        posts = [
            marked_post(row["post_key"], row["text"], json.loads(row["pictures"]), json.loads(row["result"] or "null"))
            for row in queues.rows(queue, given.rows)
        ]
        if given.keys is not None and set(given.keys) != {post.key for post in posts}:
            raise ValueError("the queue is no longer the one in which it was made")
        return {"action": calls.marks.add(given.by(reviewer), posts, queue, given.rows[0])}

    @router.post("/queues/{queue}/place")
    def keep_place(queue: int, place: Place, reviewer: Reviewer) -> None:
        queues.keep_place(queue, reviewer, place.model_dump())

    @router.post("/queues/{queue}/rank")
    def rank_again(queue: int, reviewer: Reviewer) -> None:
        queues.rank_again(queue)

    @router.post("/queues/{queue}/delete")
    def delete(queue: int, reviewer: Reviewer) -> None:
        queues.delete(queue)

    @router.get("/queues/{queue}/export.{ending}")
    def export(queue: int, ending: Literal["csv", "xlsx"]) -> Response:
        name = f"{Path(queues.about(queue)['name']).stem}-reviewed.{ending}"
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"queue.{ending}")
            export_queue(queues, queue, path)
            headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
            return Response(path.read_bytes(), media_type="application/octet-stream", headers=headers)

    return router
