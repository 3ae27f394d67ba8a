"""Pictures inside a page."""

import base64
import io

from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post_error import PostError


def data_url(content: bytes, image_format: str) -> str:
    return f"data:image/{image_format};base64,{base64.b64encode(content).decode()}"


def thumbnail(picture: Picture, side: int) -> bytes:
    """A small JPEG, with no metadata."""
    image = picture.decode(at_least=side)
    image.thumbnail((side, side))
    file = io.BytesIO()
    image.save(file, "jpeg", comment=b"")
    return file.getvalue()


def thumbnail_url(picture: Picture | None, side: int) -> str | None:
    """As a data URL. None for no picture, or a damaged one that a text-only model never opened."""
    try:
        return data_url(thumbnail(picture, side), "jpeg") if picture else None
    except PostError:
        return None
