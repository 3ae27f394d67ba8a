"""Copy the code that a checkpoint needs into it, flat."""

import inspect
import re
from pathlib import Path

_IMPORT = re.compile(r"^from (modeling_\w+)?\.(\w+) import", re.MULTILINE)


def copy_code(cls: type, folder: Path) -> None:
    """Copy the file of `cls` and all that it imports of ours, with imports of our other packages made relative."""
    pending, copied = [Path(inspect.getfile(cls))], set()
    while pending:
        file = pending.pop()
        if file.name in copied:
            continue
        copied.add(file.name)
        source = file.read_text(encoding="utf-8")
        for package, module in _IMPORT.findall(source):
            pending.append((file.parents[1] / package if package else file.parent) / f"{module}.py")
        (folder / file.name).write_text(_IMPORT.sub(r"from .\2 import", source), encoding="utf-8")


def code_reference(cls: type) -> str:
    """How `auto_map` names a class."""
    return f"{cls.__module__.rpartition('.')[2]}.{cls.__name__}"
