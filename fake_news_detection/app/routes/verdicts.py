"""The screens for the verdicts, and for learning from them."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Response

from ..archive import Archive
from ..calls import Calls
from ..learning import Learning
from ..tables import UploadedTable, opened
from .common import Reviewer, TableRequest

Key = Body(embed=True)


def verdict_routes(calls: Calls) -> APIRouter:
    router = APIRouter()
    desk = calls.desk
    archive = Archive(desk)

    @router.get("/verdicts")
    def search(words: str = "", start: int = 0) -> Any:
        calls.marks.store_all()
        return archive.search(words, start)

    @router.get("/verdicts/history")
    def history(id: str) -> Any:
        return archive.history(id)

    @router.get("/verdicts/picture")
    def picture(id: str, place: int = 0) -> Response:
        thumbnails = (desk.memory.get(id) or {}).get("thumbnails", [])
        is_there = 0 <= place < len(thumbnails)
        return Response(thumbnails[place], media_type="image/jpeg") if is_there else Response(status_code=204)

    @router.post("/verdicts/edit")
    def edit(
        id: Annotated[str, Key],
        fields: Annotated[dict[str, str | None], Key],
        reviewer: Reviewer,
        as_of: Annotated[str | None, Key] = None,
    ) -> None:
        archive.edit(id, fields, as_of, reviewer)

    @router.post("/verdicts/remove")
    def remove(id: Annotated[str, Key], reviewer: Reviewer) -> None:
        archive.remove(id, reviewer)

    @router.post("/verdicts/import")
    def add_table(given: TableRequest, reviewer: Reviewer) -> Any:
        with opened(given.table, desk.uploads) as path:
            return archive.add_table(UploadedTable(path, given.pictures, desk.uploads, {}), reviewer)

    @router.get("/actions")
    def actions() -> Any:
        return archive.actions.latest()

    @router.post("/actions/undo")
    def undo(reviewer: Reviewer, action: Annotated[int | None, Key] = None) -> Any:
        """By default, the reviewer's own last step."""
        calls.marks.store_all()
        return archive.actions.undo(action or archive.actions.last_of(reviewer), reviewer)

    return router


def learning_routes(calls: Calls, learning: Learning) -> APIRouter:
    router = APIRouter()

    @router.get("/learning")
    def state() -> Any:
        return learning.state()

    @router.post("/learning/start")
    def start(reviewer: Reviewer) -> None:
        calls.marks.store_all()
        learning.start()

    @router.post("/learning/switch")
    def switch(reviewer: Reviewer, name: Annotated[str | None, Key] = None) -> None:
        learning.switch(name)

    return router
