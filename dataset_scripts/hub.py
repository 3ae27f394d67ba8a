"""Tell a repo on the Hub from a local path."""

import re
from pathlib import Path


def is_repo_id(source: str | Path) -> bool:
    """Whether this is "owner/name" on the Hub, and not a path, or a slip in one, on this machine."""
    if not isinstance(source, str) or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source):
        return False
    return not Path(source).parent.exists()
