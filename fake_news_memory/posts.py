"""A post as the memory reads it."""

import hashlib
from dataclasses import dataclass

from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post import clean_text
from modeling_shared.posts.post_error import PostError
from modeling_shared.posts.values import repair_surrogates

from .claims.links import links_in


@dataclass(frozen=True)
class WrittenPost:
    """Unlike the models' `Post`, it keeps its links and line breaks, and may be only a link."""

    text: str
    picture: Picture | None

    @classmethod
    def of(cls, text: object, image: object = None) -> "WrittenPost":
        has_words = bool(clean_text(text))  # It also refuses what is no text, or too long.
        written = repair_surrogates(text) if isinstance(text, str) and text.strip() else ""
        post = cls(written, Picture.of(image))
        if not (has_words or post.picture or links_in(written)):
            raise PostError("the post has no image and no text")
        return post

    def identity(self) -> str:
        """Equal for posts with the same words, links and picture file."""
        words = clean_text(self.text)
        words_digest = hashlib.sha256(words.encode()).hexdigest() if words else ""
        picture_digest = self.picture.digest if self.picture else ""
        return " ".join([words_digest, picture_digest, *sorted(links_in(self.text))])
