"""Files, and single posts."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response, UploadFile
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from fake_news_memory.posts import WrittenPost

from ...thumbnails import thumbnail
from ..advice import advise
from ..calls import Calls
from ..standing import standing_verdicts
from .common import MarkRequest, Reviewer, name_in

PICTURE_SIDE = 900
Field = Annotated[str | None, Form()]


class PostRequest(BaseModel):
    text: str = ""
    pictures: list[str] = []


class PostMarkRequest(PostRequest, MarkRequest):
    pass


def post_routes(calls: Calls) -> APIRouter:
    router = APIRouter()
    desk = calls.desk

    @router.post("/score")
    def score(text: Field = None, image: list[UploadFile] | None = None) -> Any:
        return calls.score(text, [file.file.read() for file in image or []])

    @router.post("/mark")
    def mark(
        request: Request,
        label: Field = None,
        text: Field = None,
        note: Field = None,
        image: list[UploadFile] | None = None,
    ) -> Any:
        return calls.mark(label, text, [file.file.read() for file in image or []], note, name_in(request))

    @router.get("/login")
    def login(request: Request) -> Any:
        return {"name": request.state.login}

    @router.post("/uploads")
    async def upload(request: Request) -> Any:
        return {"digest": await run_in_threadpool(desk.uploads.add, await request.body())}

    @router.get("/uploads/{digest}")
    def picture(digest: str) -> Response:
        """Encoded anew, so that no uploaded file is ever served as it came."""
        content = thumbnail(desk.uploads.picture(digest), PICTURE_SIDE)
        return Response(content, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})

    @router.post("/post/check")
    def check(given: PostRequest) -> Any:
        post = WrittenPost.of(given.text, [desk.uploads.picture(digest) for digest in given.pictures])
        result = desk.score({"text": post.text, "images": post.pictures})
        verdicts = standing_verdicts(desk.db, [post.key]).get(post.key, [])
        pictures = [picture.digest for picture in post.pictures]
        return {"text": post.text, "pictures": pictures, "result": result, **advise(result, verdicts)}

    @router.post("/post/mark")
    def mark_post(given: PostMarkRequest, reviewer: Reviewer) -> Any:
        action = calls.marks.add(given.by(reviewer), [calls.checked_post(given.text, given.pictures)])
        calls.marks.store_all()
        return {"action": action}

    return router
