"""Read the benchmarks that come as tables with a row for each post."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from modeling_shared.posts.labels import LabelReader

from ..corpus import Corpus, Row
from ..tables.reading import read_table
from ..tables.records import Record, TableOptions
from .benchmark_files import Download, check_one_file_per_split, split_in_name
from .picture_index import PictureIndex
from .post_pictures import PostPictures, picture_names

ONE_IS_FAKE = LabelReader(fake=[1])
ZERO_IS_FAKE = LabelReader(fake=[0])
# FCN-LP's and GLPN-LLM's graph construction saves these beside the files that it made them from.
GRAPH_FILES = r"dataforGCN_(train|test)\.csv"
GRAPH_FILES_NOTE = "come from dataforGCN_*.csv, whose texts have lost their punctuation and some words"

_ID = ("id", "post_id")
_TEXT = ("content", "post_text", "text", "title")
_PICTURE = ("image", "image_id", "image_path", "piclists")


@dataclass(frozen=True)
class Layout:
    """One way in which a benchmark is handed out.

    Args:
        pattern: matches the names of its files.
        labels: what its label column means. None where each file's name says fake or real.
    """

    pattern: str
    labels: LabelReader | None


def find_layout(download: Download, layouts: Sequence[Layout]) -> tuple[Layout, list[Path]] | None:
    """The first layout that the download has, and its files. The others would give the same posts again."""
    for layout in layouts:
        files = download.find_once(layout.pattern)
        if files:
            return layout, files
    return None


def read_records(file: Path, *required: Sequence[str], quoted: bool = True) -> list[Record]:
    """The rows of a table that has a column from each group of names in `required`."""
    known = [name for names in required[1:] for name in names]
    records = list(read_table(file, TableOptions(required[0], known, quoted=quoted)))
    readable = [record for record in records if not record.problem]
    for names in required:
        present = any(record.name_of(name) for record in readable for name in names)
        if readable and not present:
            raise ValueError(f"{file} has no column named {' or '.join(names)}, which this benchmark's files have")
    return records


def read_layout(
    layout: Layout, files: list[Path], download: Download, domains: Mapping[str, str] | None = None
) -> Corpus:
    """Read a layout of Weibo, Weibo21 or GossipCop. `domains` gives English names to the source's categories."""
    check_one_file_per_split(files)
    corpus = Corpus()
    index = PictureIndex(download)
    for file in files:
        records = read_records(file, _TEXT, ["label"]) if layout.labels else read_records(file, _TEXT)
        pictures = PostPictures(index, file, corpus, folder=file.stem.lower())
        for number, record in enumerate(records, 1):
            with corpus.reading(record.origin):
                record.check()
                label = _label(record, file, layout)
                domain = (record.string("category", "domain") or "").strip()
                row = Row(
                    id=record.string(*_ID) or f"{file.stem}-{number:05}",
                    text=record.string(*_TEXT) or "",
                    picture=pictures.find(picture_names(record.get(*_PICTURE)), label),
                    label=label,
                    domain=(domains or {}).get(domain, domain or None),
                    split=split_in_name(file),
                    origin=record.origin,
                    time=record.get("timestamp"),
                )
                corpus.add(row)
        pictures.check()
    note_graph_files(layout, corpus)
    return corpus


def note_graph_files(layout: Layout, corpus: Corpus) -> None:
    if layout.pattern == GRAPH_FILES:
        corpus.notes[GRAPH_FILES_NOTE] = len(corpus.rows)


def _label(record: Record, file: Path, layout: Layout) -> int:
    if layout.labels:
        return layout.labels(record.get("label"), record.origin)
    word = "fake" if "fake" in file.name.lower() else "real"
    return LabelReader()(word, record.origin)
