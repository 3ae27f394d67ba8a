"""Cells and strings as users give them."""

import re

_INLINE = re.compile(r"data:[^,]*;base64,|([/_]9j[/_]|iVBOR|R0lGOD|UklGR|Qk|SUkq|TU0A|AAAA)[\w+/\s-]{40,}+=*\s*$")


def is_blank(value: object) -> bool:
    """Whether a cell is empty: None, white space, or the NaN that pandas puts there."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and value != value)


def is_url(value: object) -> bool:
    return isinstance(value, str) and re.match(r"\s*[a-z][a-z0-9+.-]+://", value, re.IGNORECASE) is not None


def is_inline(value: str) -> bool:
    """Whether it is a picture's data URI, or base64 that starts as a picture's file does."""
    return bool(_INLINE.match(value))


def repair_surrogates(text: str) -> str:
    """Put "?" for half an emoji, as APIs cut them. No encoding can write one, and it would crash the tokenizers."""
    return text.encode(errors="replace").decode()
