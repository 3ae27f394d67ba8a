"""A spreadsheet whose pictures were uploaded with it. No cell can name any other file."""

from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from gradio_client.utils import strip_invalid_filename_characters

from dataset_scripts.tables.table_posts import PostTable
from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post_error import PostError


class UploadedTable(PostTable):
    def __init__(self, table: str, pictures: Sequence[str]) -> None:
        super().__init__(Path(table))
        self.uploads: dict[str, list[Path]] = {}
        for path in map(Path, dict.fromkeys(pictures)):
            self.uploads.setdefault(_upload_name(path.name), []).append(path)
        cells: dict[str, set[tuple[str, ...]]] = {}
        for record in self.records():
            for name in map(str, self.picture_cells(record)):
                cells.setdefault(_upload_name(name), set()).add(PureWindowsPath(name.strip().casefold()).parts)
        # A browser sends a file's name without its folder.
        self.ambiguous = {name for name, paths in cells.items() if len(paths) > 1}

    def _download_picture(self, url: str) -> Picture | None:
        raise PostError(f"image {url} is a URL, which the app does not fetch; upload the picture")

    def _read_picture_file(self, folder: Path, name: str) -> Picture | None:
        paths = self.uploads.get(_upload_name(name), [])
        if not paths:
            raise PostError(f"image {name} was not uploaded")
        if len(paths) > 1 or _upload_name(name) in self.ambiguous:
            raise PostError(f"several pictures have a name like {PureWindowsPath(name).name}; give each its own")
        return Picture.of(paths[0])


def _upload_name(path: str) -> str:
    """As Gradio stores it, in any letter case."""
    return strip_invalid_filename_characters(PureWindowsPath(path.strip()).name).casefold()
