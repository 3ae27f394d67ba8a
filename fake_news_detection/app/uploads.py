"""Uploaded files, kept by their content. A request names one by its digest, and so can name no other file."""

import hashlib
import re
import time
from collections.abc import Container
from pathlib import Path

from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post_error import PostError
from modeling_shared.saving.atomic_files import atomic_file

MAX_UPLOAD_BYTES = 100 * 2**20
UNUSED_SECONDS = 3600  # For so long, an upload may still be on its way into a queue.


class Uploads:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, content: bytes) -> str:
        path = self._place(hashlib.sha256(content).hexdigest())
        if path.exists():
            path.touch()
        else:
            with atomic_file(path) as staged:
                staged.write_bytes(content)
        return path.name

    def path(self, digest: str) -> Path:
        if not (re.fullmatch("[0-9a-f]{64}", digest) and self._place(digest).exists()):
            raise PostError("a file is no longer here; upload it again")
        return self._place(digest)

    def picture(self, digest: str) -> Picture:
        """From its bytes, so that no error names the server's folder."""
        return Picture(digest, self.path(digest).read_bytes())

    def delete_all_but(self, used: Container[str], is_in_use: bool = True) -> None:
        for path in self.folder.glob("??/[!.]*"):
            is_recent = is_in_use and time.time() - path.stat().st_mtime < UNUSED_SECONDS
            if path.name not in used and not is_recent:
                path.unlink(missing_ok=True)

    def _place(self, digest: str) -> Path:
        return self.folder / digest[:2] / digest
