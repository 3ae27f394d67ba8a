"""A post as the memory reads it."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post import clean_text, images_of
from modeling_shared.posts.post_error import PostError
from modeling_shared.posts.values import repair_surrogates

from .claims.links import links_in


@dataclass(frozen=True)
class WrittenPost:
    """Unlike the models' `Post`, it keeps its links, line breaks and every picture, and may be only a link.

    `given` has each picture in its place, or why it could not be read.
    """

    text: str
    given: tuple[Picture | PostError, ...] = ()

    @classmethod
    def of(cls, text: object, image: object = None) -> "WrittenPost":
        """`image` is one picture, or a list of them."""
        has_words = bool(clean_text(text))  # It also refuses what is no text, or too long.
        written = repair_surrogates(text) if isinstance(text, str) and text.strip() else ""
        post = cls(written, tuple(filter(None, map(Picture.of, images_of({"image": image})))))
        if not (has_words or post.pictures or links_in(written)):
            raise PostError("the post has no image and no text")
        return post

    @classmethod
    def readable_in(cls, item: Mapping[str, Any]) -> "WrittenPost | None":
        """A pipeline's input, even if some pictures cannot be read. None if nothing of it can."""
        try:
            given = tuple(filter(None, map(_picture_or_error, images_of(item))))
            pictures = [picture for picture in given if isinstance(picture, Picture)]
            return replace(cls.of(item.get("text"), pictures), given=given)
        except ValueError:
            return None

    @property
    def pictures(self) -> tuple[Picture, ...]:
        """Those that could be read, each once."""
        return tuple(dict.fromkeys(picture for picture in self.given if isinstance(picture, Picture)))

    def identity(self) -> str:
        return identity_of(self.text, [picture.digest for picture in self.pictures])

    @property
    def key(self) -> str:
        return post_key(self.text, [picture.digest for picture in self.pictures])


@dataclass(frozen=True)
class Thumbnail(Picture):
    """What the memory kept of a picture, under the full picture's digest: its words too, if they were read."""

    lines: str | None = None
    is_partly_read: bool = False


def _picture_or_error(image: object) -> Picture | PostError | None:
    try:
        return Picture.of(image)
    except ValueError as error:  # The pipeline's PostError is another class where a checkpoint's own code runs.
        return PostError(error)


def identity_of(text: str, picture_digests: Iterable[str]) -> str:
    """Equal for posts with the same words, links and picture files."""
    words = clean_text(text)
    words_digest = hashlib.sha256(words.encode()).hexdigest() if words else ""
    return " ".join([words_digest, " ".join(sorted(picture_digests)), *sorted(links_in(text))])


def post_key(text: str, picture_digests: Iterable[str]) -> str:
    """A post's identity in short. Stored verdicts and queues depend on it."""
    return hashlib.sha256(identity_of(text, picture_digests).encode()).hexdigest()[:32]
