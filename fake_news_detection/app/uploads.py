"""A spreadsheet whose pictures were uploaded with it. No cell can name any other file."""

from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from gradio_client.utils import strip_invalid_filename_characters

from dataset_scripts.tables.records import Record
from dataset_scripts.tables.table_posts import PostTable
from modeling_shared.pictures import Picture
from modeling_shared.post_error import PostError

# What to do in the app, where the readers' messages name an option of the command line.
_IN_PLACE_OF = {
    "or name its encoding, as in --encoding cp1252, utf-16 or gb18030": "or as a workbook",
    "choose one with --sheet": "save one of them on its own",
    "say so with --text-column": "rename it",
    "which is fetched only with --allow-urls": "which the app does not fetch; upload the picture",
}


class UploadedTable(PostTable):
    def __init__(self, table: str, pictures: Sequence[str]) -> None:
        super().__init__(Path(table))
        self.uploads: dict[str, list[Path]] = {}
        for path in map(Path, dict.fromkeys(pictures)):
            self.uploads.setdefault(_upload_name(path.name), []).append(path)
        cells: dict[str, set[tuple[str, ...]]] = {}
        for record in self.records():
            for name in self.picture_names(record):
                cells.setdefault(_upload_name(name), set()).add(PureWindowsPath(name.strip().casefold()).parts)
        # A browser sends a file's name without its folder.
        self.ambiguous = {name for name, paths in cells.items() if len(paths) > 1}

    def picture(self, record: Record) -> tuple[Picture | None, int]:
        try:
            return super().picture(record)
        except PostError as error:
            raise PostError(without_flags(str(error))) from None

    def _read_picture_file(self, folder: Path, name: str) -> Picture | None:
        paths = self.uploads.get(_upload_name(name), [])
        if not paths:
            raise PostError(f"image {name} was not uploaded")
        if len(paths) > 1 or _upload_name(name) in self.ambiguous:
            raise PostError(f"several pictures have a name like {PureWindowsPath(name).name}; give each its own")
        return Picture.of(paths[0])

    def picture_names(self, record: Record) -> list[str]:
        return [name for name in self._split(record.get(*self.names("image")), record) if isinstance(name, str)]


def without_flags(message: str) -> str:
    for theirs, ours in _IN_PLACE_OF.items():
        message = message.replace(theirs, ours)
    return message


def _upload_name(path: str) -> str:
    """As Gradio stores it, in any letter case."""
    return strip_invalid_filename_characters(PureWindowsPath(path.strip()).name).casefold()
