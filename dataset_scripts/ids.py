import re

_SCIENTIFIC_NUMBER = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d+")


def is_rounded_id(id: str) -> bool:
    """Whether a spreadsheet took the id for a number, and wrote it back as 5.25007E+17."""
    return _SCIENTIFIC_NUMBER.fullmatch(id.strip()) is not None
