"""Labels as people write them."""

import re
import unicodedata
from collections.abc import Sequence

from .post import FAKE, REAL, UNLABELLED
from .post_error import PostError
from .values import is_blank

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

    def __init__(self, fake: Sequence[object] = (), real: Sequence[object] = ()) -> None:
        if both := set(map(spelling_of, fake)) & set(map(spelling_of, real)):
            raise ValueError(f"{both.pop()!r} cannot mean both fake and real")
        named = dict.fromkeys(map(spelling_of, real), REAL) | dict.fromkeys(map(spelling_of, fake), FAKE)
        implied = {_OPPOSITES[value]: 1 - label for value, label in named.items() if value in _OPPOSITES}
        self.meanings = _WORDS | implied | named

    def get(self, value: object) -> int | None:
        """The label, or None for a value that has no known meaning. An empty cell is unlabelled."""
        return UNLABELLED if is_blank(value) else self.meanings.get(spelling_of(value))

    def __call__(self, value: object, origin: str) -> int:
        """The label of a table's row. An unknown word costs that row, and an ambiguous one the whole table."""
        if (label := self.get(value)) is not None:
            return label
        if (spelling := spelling_of(value)) in _OPPOSITES:
            raise ValueError(
                f"{origin}: the label {value!r} means fake in some datasets and real in others; "
                f"say which value is fake, with --fake-label {spelling} or --fake-label {_OPPOSITES[spelling]}"
            )
        raise PostError(f"unknown label {value!r}; write fake or real, or name it with --fake-label or --real-label")


def spelling_of(value: object) -> str:
    """Without the differences that do not count: case, spaces, hyphens, and the ".0" of a number."""
    text = unicodedata.normalize("NFKC", str(value).strip()[:200]).casefold()
    if re.fullmatch(r"-?\d+(\.\d*)?", text):
        return re.sub(r"\.0*$", "", text)
    return re.sub(r"[\s_.-]+", "", text)


# In our own columns and calls, 1 is fake.
# Not True or False: "true" means real to a fact-checker, and fake to a classifier.
OUR_LABELS = LabelReader(fake=[1])
# In words about a post, such as an LLM's verdict or a file's name, "false" is fake.
SPOKEN_LABELS = LabelReader(fake=["false"])
