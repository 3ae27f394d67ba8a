"""The verdicts that stand on exactly a post: the memory's, or a mark that is on its way there."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from .database import ReviewDatabase

_KEYS = "(SELECT value FROM json_each(?1))"
_FIELDS = "id, label, note, added_by, added_at, link"
_NEW = f"""SELECT json_group_array(json_array(new_marks.number, post_key, NULL, label, note, reviewer, at, NULL))
    FROM new_marks JOIN actions ON actions.number = action WHERE post_key IN {_KEYS}"""
_STORED = f"""SELECT json_group_array(json_array(number, key, id, label, note, added_by, added_at, link)) FROM (
    SELECT number, post_key AS key, {_FIELDS} FROM memory.verdicts WHERE post_key IN {_KEYS}
    UNION SELECT number, marked_key, {_FIELDS} FROM marked_verdicts WHERE marked_key IN {_KEYS})
    WHERE label IS NOT NULL"""


class Standing(NamedTuple):
    id: str | None  # None until the memory has it.
    label: str
    note: str | None
    reviewer: str | None
    at: str | None
    link: str | None


def standing_verdicts(db: ReviewDatabase, post_keys: Iterable[str]) -> dict[str, list[Standing]]:
    """For those of the posts that have any, latest first."""
    keys = json.dumps(list(set(post_keys)))
    # The new ones are read first, so that one that is stored meanwhile is seen twice and not missed.
    new, stored = (sorted(json.loads(db.column(query, keys)[0])) for query in (_NEW, _STORED))
    found: dict[str, list[Standing]] = {}
    for _, key, *fields in reversed(stored):
        found.setdefault(key, []).append(Standing(*fields))
    return found | {key: [Standing(*fields)] for _, key, *fields in new}
