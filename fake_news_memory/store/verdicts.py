"""A verdict as a desk gives it, checked."""

import datetime
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from dataset_scripts.ids import is_rounded_id
from modeling_shared.posts.labels import OUR_LABELS
from modeling_shared.posts.post import LABELS, MAX_TEXT_CHARACTERS, UNLABELLED, Post, with_keys
from modeling_shared.posts.post_error import PostError
from modeling_shared.posts.values import is_blank, repair_surrogates

FIELDS = ("id", "label", "text", "date", "note", "link")


@dataclass(frozen=True)
class Verdict:
    id: str
    label: str
    text: str  # As it was written; `post` has it cleaned.
    date: str | None
    note: str | None
    link: str | None
    post: Post

    @classmethod
    def of(cls, given: Any) -> "Verdict":
        if isinstance(given, Verdict):
            return given
        if not isinstance(given, Mapping):
            raise PostError('a verdict is a dict with a "label", and "text", "image" or both')
        given = with_keys(given, (*FIELDS, "image"))
        post = Post.of(given.get("text"), given.get("image"))
        # Named by its content, so that the same post added again replaces its verdict, and no other post does.
        default_id = hashlib.sha256(f"{post.key('text')} {post.key('image')}".encode()).hexdigest()[:16]
        text, note, link, own_id = (_string(given.get(name), name) for name in ("text", "note", "link", "id"))
        if own_id and is_rounded_id(own_id):
            raise PostError(f"a spreadsheet has rounded the id {own_id}; save ids as text, or leave them out")
        label, date = _label(given.get("label")), _date(given.get("date"))
        return cls(own_id.strip() if own_id else default_id, label, text or "", date, note, link, post)


def _string(value: Any, name: str) -> str | None:
    if is_blank(value):
        return None
    if not isinstance(value, str | Integral) or len(str(value)) > MAX_TEXT_CHARACTERS:
        raise PostError(f"a verdict's {name} must be a string of at most {MAX_TEXT_CHARACTERS:,} characters")
    return repair_surrogates(str(value))


def _label(value: Any) -> str:
    label = OUR_LABELS.get(value)
    if label is not None and label != UNLABELLED:
        return LABELS[label]
    raise PostError(f'a verdict\'s label is "fake" (or 1) or "real" (or 0), not {value!r}')


def _date(value: Any) -> str | None:
    if is_blank(value):
        return None
    try:
        return datetime.datetime.fromisoformat(str(value).strip()).date().isoformat()
    except ValueError:
        raise PostError(f"{value!r} is not a clear date; write it as 2024-01-31") from None
