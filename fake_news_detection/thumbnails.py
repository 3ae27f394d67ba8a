"""Pictures inside a page."""

import base64
import io

from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post_error import PostError


def data_url(content: bytes, image_format: str) -> str:
    return f"data:image/{image_format};base64,{base64.b64encode(content).decode()}"


def thumbnail_url(picture: Picture | None, side: int) -> str | None:
    """A small JPEG as a data URL. None for no picture, or a damaged one that a text-only model never opened."""
    if picture is None:
        return None
    try:
        image = picture.decode(at_least=side)
    except PostError:
        return None
    image.thumbnail((side, side))
    file = io.BytesIO()
    image.save(file, "jpeg", comment=b"")
    return data_url(file.getvalue(), "jpeg")
