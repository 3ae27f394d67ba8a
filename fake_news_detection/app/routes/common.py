"""What the requests of several screens have."""

from typing import Annotated, Literal
from urllib.parse import unquote

from fastapi import Depends, Request
from pydantic import BaseModel

from ..marks import Mark
from ..tables import Upload

MAX_NAME_CHARACTERS = 80


def name_in(request: Request) -> str | None:
    """The login's, or where there is no login the one that the page asked for."""
    return request.state.login or unquote(request.headers.get("x-reviewer", "")).strip()[:MAX_NAME_CHARACTERS] or None


def _reviewer(request: Request) -> str:
    if name := name_in(request):
        return name
    raise ValueError("give your name first")


Reviewer = Annotated[str, Depends(_reviewer)]


class TableRequest(BaseModel):
    table: Upload
    pictures: list[Upload] = []
    columns: dict[Literal["id", "text", "image"], str] = {}


class MarkRequest(BaseModel):
    label: Literal["fake", "real"]
    note: str | None = None
    accepted: list[str] = []
    request: str | None = None

    def by(self, reviewer: str) -> Mark:
        return Mark(self.label, self.note, reviewer, self.accepted, self.request)
