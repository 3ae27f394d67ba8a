"""A post as the models see it. Training and serving both come through here."""

import hashlib
import html
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .pictures import Picture
from .post_error import PostError
from .values import is_blank, repair_surrogates

MAX_TEXT_CHARACTERS = 100_000
MAX_PICTURES = 20
IMAGE_KEYS = ("image", "images")
LABELS = ("real", "fake")
REAL, FAKE, UNLABELLED = 0, 1, -1
VIEWS = ("text", "image", "cross")
HAN = "\u4e00-\u9fff"  # Chinese characters, for a regular expression's [].

# A shortened link is random letters, and its scheme dates the post. ASCII only: Chinese follows a link unspaced.
_LINK = re.compile(r"https?:(?:\\?/){2}[!-~]*", re.IGNORECASE)
# html.unescape raises on a number of thousands of digits.
_OVERLONG_ENTITY = re.compile(r"&(?=#\d{100})")
# Normalising takes time with the square of a run of combining marks, so a space breaks a longer run of symbols.
_OVERLONG_RUN = re.compile(r"[^\w\s]{200}")


@dataclass(frozen=True, slots=True)
class Post:
    text: str
    picture: Picture | None

    @classmethod
    def of(cls, text: object, image: object = None) -> "Post":
        post = cls(clean_text(text), Picture.of(image))
        if not post.text and post.picture is None:
            besides = "" if is_blank(text) else " besides links"
            raise PostError(f"the post has no image and no text{besides}")
        return post

    def key(self, modality: str) -> str:
        """A digest of the post's "text" or "image"; empty where it has none."""
        if modality == "image":
            return self.picture.digest if self.picture else ""
        return hashlib.sha256(self.text.encode()).hexdigest() if self.text else ""


def images_of(post: Mapping[str, Any]) -> list[Any]:
    """Each picture under a post's "image" and "images", which may be lists."""
    images = []
    for key in IMAGE_KEYS:
        cell: Any = post.get(key)
        is_list = isinstance(cell, list | tuple) or str(getattr(cell, "dtype", "")) == "object"  # As pandas has one.
        images += [image for image in (cell if is_list else [cell]) if not is_blank(image)]
    if len(images) > MAX_PICTURES:
        raise PostError(f"the post has {len(images)} pictures; the limit is {MAX_PICTURES}")
    return images


def with_keys(given: Mapping[Any, Any], keys: Iterable[str]) -> dict[Any, Any]:
    """The dict, with a key such as "Text" or "ID" also under the name that we read."""
    folded = {str(key).strip().lower(): value for key, value in given.items()}
    return {**{key: folded[key] for key in keys if key in folded}, **given}


def clean_text(text: object) -> str:
    """Decode HTML entities, drop links, and make every run of white space (or a literal backslash-n) one space."""
    if is_blank(text):
        return ""
    if not isinstance(text, str):
        raise PostError(f"text must be a string, not a {type(text).__name__}")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise PostError(f"the text has {len(text):,} characters; the limit is {MAX_TEXT_CHARACTERS:,}")
    text = repair_surrogates(text).replace("\\n", " ")
    text = html.unescape(_OVERLONG_ENTITY.sub("&amp;", text))
    text = unicodedata.normalize("NFC", _OVERLONG_RUN.sub(r"\g<0> ", text))
    return " ".join(_LINK.sub(" ", text).split())
