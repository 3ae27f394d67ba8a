"""Steps into JSON whose shape cannot be relied on."""

from typing import Any

Object = dict[str, Any]


def as_list(value: object) -> list[Any]:
    """A list as it is, and any other value as a list of one."""
    return value if isinstance(value, list) else [value]


def objects_in(value: object) -> list[Object]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def as_object(value: object) -> Object:
    return value if isinstance(value, dict) else {}
