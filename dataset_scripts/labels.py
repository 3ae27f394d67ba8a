"""Labels as people write them."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from modeling_shared.pictures import is_blank
from modeling_shared.post_error import PostError
from modeling_shared.posts import UNLABELLED

REAL, FAKE = 0, 1
_WORDS = {
    **dict.fromkeys(["fake", "fakenews", "rumour", "rumor", "rumours", "rumors", "hoax", "谣言", "假", "虚假"], FAKE),
    **dict.fromkeys(["real", "realnews", "genuine", "notfake", "非谣言", "真", "真实"], REAL),
    **dict.fromkeys(["nonrumour", "nonrumor", "nonrumours", "nonrumors"], REAL),
    **dict.fromkeys(["-1", "unlabelled", "unlabeled"], UNLABELLED),
}
# Each of these means fake in some datasets and real in others.
_OPPOSITES = {"0": "1", "1": "0", "true": "false", "false": "true", "yes": "no", "no": "yes"}


class LabelReader:
    """Reads label words, and the values that the user says mean fake or real. Naming 1 settles 0, and so on."""

    def __init__(self, fake: Sequence[Any] = (), real: Sequence[Any] = ()) -> None:
        named = {**{_spelling(value): REAL for value in real}, **{_spelling(value): FAKE for value in fake}}
        if both := {_spelling(value) for value in fake} & {_spelling(value) for value in real}:
            raise ValueError(f"{both.pop()!r} cannot mean both fake and real")
        implied = {_OPPOSITES[value]: 1 - label for value, label in named.items() if value in _OPPOSITES}
        self.meanings = {**_WORDS, **implied, **named}

    def __call__(self, value: Any, origin: str) -> int:
        if is_blank(value):
            return UNLABELLED
        spelling = _spelling(value)
        if spelling in self.meanings:
            return self.meanings[spelling]
        if spelling in _OPPOSITES:
            raise ValueError(
                f"{origin}: the label {value!r} means fake in some datasets and real in others; "
                f"say which value is fake, with --fake-label {spelling} or --fake-label {_OPPOSITES[spelling]}"
            )
        raise PostError(f"unknown label {value!r}; write fake or real, or name it with --fake-label or --real-label")


def label_in_name(name: str) -> int:
    """The label that a file's name gives, as in Fake.csv or news_true.json; UNLABELLED if none, or both."""
    meanings = {**_WORDS, "true": REAL, "false": FAKE}
    words = re.findall(r"(?:non|not)?[ _-]?[^\W\d_]+", name.casefold())
    labels = {meanings.get(_spelling(word), UNLABELLED) for word in words} - {UNLABELLED}
    return labels.pop() if len(labels) == 1 else UNLABELLED


def _spelling(value: Any) -> str:
    text = unicodedata.normalize("NFKC", str(value).strip()[:200]).casefold().strip()
    if re.fullmatch(r"-?\d+(\.\d*)?", text):
        return re.sub(r"\.0*$", "", text)
    return re.sub(r"[\s_.-]+", "", text)
