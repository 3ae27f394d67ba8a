import re
from pathlib import Path


def is_repo_id(source: str | Path) -> bool:
    """Whether this is "owner/name" on the Hub, and not a path, or a slip in one, on this machine."""
    path = Path(source)
    looks_so = isinstance(source, str) and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source) is not None
    return looks_so and not path.parent.exists()
