"""Labels as people write them."""

from collections.abc import Sequence

from .label_words import LABEL_WORDS, spelling_of
from .post import FAKE, REAL, UNLABELLED
from .post_error import PostError
from .values import is_blank

# Each of these means fake in some datasets and real in others.
_OPPOSITES = {"0": "1", "1": "0", "true": "false", "false": "true", "yes": "no", "no": "yes"}


class LabelReader:
    """Reads label words, and the values that the user says mean fake or real. Naming 1 settles 0, and so on."""

    def __init__(self, fake: Sequence[object] = (), real: Sequence[object] = ()) -> None:
        if both := set(map(spelling_of, fake)) & set(map(spelling_of, real)):
            raise ValueError(f"{both.pop()!r} cannot mean both fake and real")
        named = dict.fromkeys(map(spelling_of, real), REAL) | dict.fromkeys(map(spelling_of, fake), FAKE)
        implied = {_OPPOSITES[value]: 1 - label for value, label in named.items() if value in _OPPOSITES}
        self.meanings = LABEL_WORDS | implied | named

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


# In our own columns and calls, 1 is fake.
# Not True or False: "true" means real to a fact-checker, and fake to a classifier.
OUR_LABELS = LabelReader(fake=[1])
# In words about a post, such as an LLM's verdict or a file's name, "false" is fake.
SPOKEN_LABELS = LabelReader(fake=["false"])
