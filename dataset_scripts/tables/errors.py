from pathlib import Path


class TableError(ValueError):
    """A whole file cannot be read. The cause is kept apart from the advice, since the app has no flags to offer.

    Args:
        cause: what is wrong, worded to follow the file's name.
        edit: how to mend the file.
        flag: what to pass on the command line instead.
    """

    def __init__(self, path: Path, cause: str, edit: str | None = None, flag: str | None = None) -> None:
        self.path = path
        self.cause = cause
        self.edit = edit
        advice = ", or ".join(filter(None, [edit, flag]))
        super().__init__(f"{path} {cause}; {advice}" if advice else f"{path} {cause}")
