"""MediaEval's image ids, which name the event and are spelt differently from one release to the next."""

import re

# 2016 joins 2015's two Sandy sets by numbering A after B. Each year's devset/images.txt, in
# MKLab-ITI/image-verification-corpus, shows it: the same URLs under both ids.
_LAST_OF_SANDY_B = {"fake": 14, "real": 102}
# The 2016 test pictures, as the CSV packaging names them and as the organisers' posts do.
_TEST_PREFIXES = {"halfeverything_": "half_everything_", "immigrants_fear_": "immigrants_"}


def id_in_2016(image_id: str) -> str:
    """A lower-case image id of any release, as the organisers' posts of 2016 spell it."""
    if sandy := re.fullmatch(r"sandy([ab])_(fake|real)_(\d+)", image_id):
        part, label, number = sandy.groups()
        offset = _LAST_OF_SANDY_B[label] if part == "a" else 0
        return f"sandy_{label}_{int(number) + offset:02}"
    for prefix, replacement in _TEST_PREFIXES.items():
        if image_id.startswith(prefix):
            return replacement + image_id.removeprefix(prefix)
    return image_id


def event_of(image_id: str) -> str:
    """The id's first word. sandyA and sandyB are two sets of pictures of one hurricane."""
    first_word = image_id.partition("_")[0]
    return "sandy" if first_word.lower() in ("sandya", "sandyb") else first_word
