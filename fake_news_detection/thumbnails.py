"""Pictures inside a page."""

import base64
import io

from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post_error import PostError


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def thumbnail_url(picture: Picture | None, side: int) -> str | None:
    """None too for a damaged picture, which a model that ignores pictures has not met."""
    if picture is None:
        return None
    try:
        image = picture.decode(at_least=side)
    except PostError:
        return None
    image.thumbnail((side, side))
    image.save(file := io.BytesIO(), "jpeg", comment=b"")
    return data_url(file.getvalue(), "jpeg")
