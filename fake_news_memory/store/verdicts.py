"""A verdict as a desk gives it, checked."""

import datetime
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from dataset_scripts.ids import is_rounded_id
from dataset_scripts.tables.writing import json_line
from modeling_shared.posts.labels import OUR_LABELS
from modeling_shared.posts.post import IMAGE_KEYS, LABELS, MAX_TEXT_CHARACTERS, UNLABELLED, images_of, with_keys
from modeling_shared.posts.post_error import PostError
from modeling_shared.posts.values import is_blank, repair_surrogates

from ..posts import WrittenPost
from .ratings import label_of_rating

# What a stored verdict has beside its pictures, in the order of an export's columns.
FIELDS = ("id", "label", "text", "date", "note", "link", "title", "rating", "publisher", "extra")
# The memory adds these. They are passed over when a stored verdict is given back to it.
OWN_KEYS = ("thumbnail", "thumbnails", "image_text", "warnings", "has_image", "added_by", "added_at")


@dataclass(frozen=True)
class Verdict:
    """
    Args:
        label: "fake" or "real". None for a rating that is neither, which makes it evidence that decides nothing.
        title, rating, link, publisher, date: of the fact-check.
        extra: whatever else was given with it.
        added_by: of one that is put back from the history.
    """

    id: str
    post: WrittenPost
    label: str | None
    date: str | None
    note: str | None
    link: str | None
    title: str | None
    rating: str | None
    publisher: str | None
    extra: dict[str, Any]
    added_by: str | None = None

    @classmethod
    def of(cls, given: object) -> "Verdict":
        if isinstance(given, Verdict):
            return given
        if not isinstance(given, Mapping):
            raise PostError('a verdict is a dict with a "label" or a "rating", and "text", "image" or both')
        fields = with_keys(given, (*FIELDS, *IMAGE_KEYS))
        post = WrittenPost.of(fields.get("text"), images_of(fields))
        strings = {name: _string(fields.get(name), name) for name in ("note", "link", "title", "rating", "publisher")}
        label = _label(fields.get("label"), strings["rating"])
        id = _id(fields.get("id"), post, strings["publisher"])
        return cls(id, post, label, _date(fields.get("date")), extra=_extra(fields), **strings)

    @property
    def text(self) -> str:
        return self.post.text


def _id(value: object, post: WrittenPost, publisher: str | None) -> str:
    """By default it is made from the post, so that a publisher's next verdict on that post replaces its last."""
    given = _string(value, "id")
    if given is None:
        identity = f"{post.identity()} {publisher.strip().casefold()}" if publisher else post.identity()
        return hashlib.sha256(identity.encode()).hexdigest()[:16]
    if is_rounded_id(given):
        raise PostError(f"a spreadsheet has rounded the id {given}; save ids as text, or leave them out")
    return given.strip()


def _string(value: object, name: str) -> str | None:
    if is_blank(value):
        return None
    if not isinstance(value, str | Integral) or len(str(value)) > MAX_TEXT_CHARACTERS:
        raise PostError(f"a verdict's {name} must be a string of at most {MAX_TEXT_CHARACTERS:,} characters")
    return repair_surrogates(str(value))


def _label(value: object, rating: str | None) -> str | None:
    label = OUR_LABELS.get(value)
    if label == UNLABELLED and rating:
        return label_of_rating(rating)
    if label is None or label == UNLABELLED:
        raise PostError(f'a verdict needs a rating, or the label "fake" (or 1) or "real" (or 0), not {value!r}')
    return LABELS[label]


def _date(value: object) -> str | None:
    if is_blank(value):
        return None
    try:
        return datetime.datetime.fromisoformat(str(value).strip()).date().isoformat()
    except ValueError:
        raise PostError(f"{value!r} is not a clear date; write it as 2024-01-31") from None


def _extra(fields: Mapping[Any, Any]) -> dict[str, Any]:
    """The keys that have no meaning here, as they will be read back from JSON."""
    known = {*FIELDS, *OWN_KEYS, *IMAGE_KEYS}
    extra = {str(key): value for key, value in fields.items() if str(key).strip().lower() not in known}
    given = fields.get("extra")
    extra = {**given, **extra} if isinstance(given, Mapping) else {"extra": given, **extra}
    text = json_line({key: value for key, value in extra.items() if not is_blank(value)})
    if len(text) > MAX_TEXT_CHARACTERS:
        raise PostError(f"a verdict's other keys hold over {MAX_TEXT_CHARACTERS:,} characters")
    return json.loads(text)
