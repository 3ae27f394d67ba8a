"""Copy the code that a checkpoint needs into it, flat."""

import inspect
import re
from collections.abc import Iterable
from pathlib import Path

_IMPORT = re.compile(r"^from (modeling_\w+)?\.(\w+) import", re.MULTILINE)


def code_files(*classes: type) -> list[Path]:
    """The files that define these classes, and all that they import of ours."""
    return files_imported_by(Path(inspect.getfile(cls)) for cls in classes)


def files_imported_by(entry_files: Iterable[Path]) -> list[Path]:
    """Those of these files that exist, and all that they import of ours."""
    pending, found = list(entry_files), []
    while pending:
        file = pending.pop()
        if file in found or not file.is_file():
            continue
        found.append(file)
        for package, module in _IMPORT.findall(file.read_text(encoding="utf-8")):
            pending.append((file.parents[1] / package if package else file.parent) / f"{module}.py")
    return found


def copy_code(files: Iterable[Path], folder: Path) -> None:
    """Copy source files, with imports of our other packages made relative."""
    for file in files:
        source = file.read_text(encoding="utf-8")
        (folder / file.name).write_text(_IMPORT.sub(r"from .\2 import", source), encoding="utf-8")


def code_reference(cls: type) -> str:
    """How `auto_map` names a class."""
    return f"{cls.__module__.rpartition('.')[2]}.{cls.__name__}"
