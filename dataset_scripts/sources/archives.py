"""Recognise the archives that a download still has packed. None is ever unpacked here."""

import re
import zipfile
from pathlib import Path

_EXTENSIONS = (".zip", ".rar", ".7z", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")


def is_archive(file: Path) -> bool:
    return file.name.lower().endswith(_EXTENSIONS)


def list_archive(archive: Path) -> list[str] | None:
    """The paths in a zip file. None for the other formats, which need another program or a pass over every byte."""
    try:
        with zipfile.ZipFile(archive) as opened:
            return opened.namelist()
    except (zipfile.BadZipFile, OSError):
        return None


def is_named_for_pictures(archive: Path) -> bool:
    return re.search(r"image|img|picture|photo", archive.name, re.IGNORECASE) is not None
