"""Read the benchmarks that come as a JSON file for each post, under a folder that is named for its label."""

from collections.abc import Callable
from pathlib import Path

from modeling_shared.posts.post_error import PostError

from ..corpus import Corpus, Row
from .benchmark_files import Download
from .picture_index import PictureIndex
from .post_pictures import PostPictures

REPEATED_NOTE = "are in the download more than once, and were read once"


def read_post_files(
    files: list[Path], download: Download, read_post: Callable[[Path, str, PostPictures], Row], folders_shown: int
) -> Corpus:
    """Read each post once. `read_post` takes a file, its origin (its name and nearest folders) and the pictures."""
    corpus = Corpus()
    index = PictureIndex(download)
    pictures = PostPictures(index, download.path, corpus)
    # A copy is read only to compare its label, so what it would note is kept apart.
    pictures_of_copies = PostPictures(index, download.path, Corpus())
    first_read: dict[str, Row] = {}
    repeated: set[str] = set()
    for file in files:
        origin = "/".join(file.parts[-1 - folders_shown :])
        post = _post_name(file)
        with corpus.reading(origin):
            first = first_read.get(post)
            if first is None:
                row = read_post(file, origin, pictures)
                corpus.add(row)
                first_read[post] = row
            elif read_post(file, origin, pictures_of_copies).label == first.label:
                repeated.add(post)
            else:
                raise PostError(f"the post is also in {first.origin}, with the other label")
    pictures.check()
    if repeated:
        corpus.notes[REPEATED_NOTE] = len(repeated)
    return corpus


def _post_name(file: Path) -> str:
    """PHEME names the file for its post, and FakeNewsNet the folder."""
    return file.stem if file.stem.isdecimal() else file.parent.name
