"""MediaEval's Verifying Multimedia Use (GLPN-LLM's "Twitter"): the CSV packaging, or the organisers' own files."""

import re
from pathlib import Path

from modeling_shared.posts.labels import LabelReader
from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post_error import PostError

from ..corpus import Corpus, Row
from ..tables.records import Record
from .benchmark_files import Download, split_in_name, without_copies
from .benchmark_tables import GRAPH_FILES, ZERO_IS_FAKE, Layout, find_layout, note_graph_files, read_records
from .mediaeval_ids import event_of, id_in_2016
from .picture_index import PictureIndex
from .post_pictures import PostPictures, picture_names

CREDIT = (
    "Boididou et al., IJMIR 2018. Labelled by the task's organisers at MKLab/CERTH. "
    "The corpus is under Apache-2.0; the posts and photos belong to third parties."
)
WHERE_TO_GET = (
    "MediaEval as CSV with its pictures is linked from https://github.com/TSCenter/GLPN-LLM; "
    "the organisers' files are in https://github.com/MKLab-ITI/image-verification-corpus"
)
_ID = ("post_id", "tweetId")
_TEXT = ("post_text", "tweetText", "text")
_IMAGE = ("image_id", "image_id(s)", "imageId(s)")
_WORD_LABELS = LabelReader(fake=["humor"])  # As the task counts it.
_LAYOUTS = [
    Layout(r"(train_posts(_clean)?|test_posts)\.csv", _WORD_LABELS),
    # 0 is fake: TSCenter/GLPN-LLM, construction.py.
    Layout(GRAPH_FILES, ZERO_IS_FAKE),
]
# Where a folder has several of these, they hold the same posts. The first has the labels, or the later names.
_ORGANISERS_FILES = ("posts_groundtruth.txt", "posts.txt", "tweets.txt")
_SWALLOWED_COLUMNS = ("post_text", "user_id", "username", "image_id", "timestamp", "label")


def read(download: Download) -> Corpus:
    if found := find_layout(download, _LAYOUTS):
        layout, files = found
        return _read_packaged(layout, files, download)
    if files := _find_organisers_files(download):
        return _read_organisers_files(files, download)
    expected = "train_posts_clean.csv and test_posts.csv, or the organisers' tweets.txt or posts.txt"
    raise download.not_found(expected, WHERE_TO_GET)


def _read_packaged(layout: Layout, files: list[Path], download: Download) -> Corpus:
    if any(file.name.lower() == "train_posts_clean.csv" for file in files):
        files = [file for file in files if file.name.lower() != "train_posts.csv"]
    corpus = Corpus()
    index = PictureIndex(download, id_in_2016)
    for file in files:
        _read_packaged_file(file, layout.labels or _WORD_LABELS, index, corpus)
    note_graph_files(layout, corpus)
    return corpus


def _read_packaged_file(file: Path, labels: LabelReader, index: PictureIndex, corpus: Corpus) -> None:
    """This packaging has a picture for every post, so a post without one is left out."""
    split = split_in_name(file)
    folder = f"images_{split}"
    pictures = PostPictures(index, file, corpus, folder)
    records = read_records(file, _TEXT, _IMAGE, ["label"])
    for record in records:
        with corpus.reading(record.origin):
            _undo_swallowing(record, corpus)
            record.check()
            label = labels(record.get("label"), record.origin)
            names = picture_names(record.get(*_IMAGE))
            picture = pictures.find(names, label, note_missing=False)
            if picture is None:
                raise PostError(f"image {','.join(names)} was not found in {folder}")
            corpus.add(_row(record, picture, label, split))
    pictures.check()
    if pictures.all_missing():
        raise ValueError(f"no picture of {file.name} is there: {file.parent / folder} is empty or missing")


def _undo_swallowing(record: Record, corpus: Corpus) -> None:
    """A stray quote made some texts swallow raw lines, labels included. The post's own is the first of them."""
    text = record.string(*_TEXT) or ""
    first_line = text.partition("\n")[0].rstrip("\r")
    fields = first_line.split("\t")
    if len(fields) != len(_SWALLOWED_COLUMNS) or fields[-1] not in ("fake", "real"):
        return
    for column, value in zip(_SWALLOWED_COLUMNS, fields, strict=True):
        record.cells[record.name_of(column) or column] = value
    corpus.notes["had swallowed later lines of the source, labels included, and were cut back to their own"] += 1


def _find_organisers_files(download: Download) -> list[Path]:
    by_folder: dict[Path, Path] = {}
    for name in _ORGANISERS_FILES:
        for file in download.find(re.escape(name)):
            by_folder.setdefault(file.parent, file)
    return without_copies(sorted(by_folder.values()))


def _read_organisers_files(files: list[Path], download: Download) -> Corpus:
    splits = {file: _organisers_split(file) for file in files}
    several_years = (
        f"{download.path} holds several years or versions, and 2016 trains on 2015's test set; name one year's folder"
    )
    if list(splits.values()).count("train") > 1:
        raise ValueError(several_years)

    corpus = Corpus()
    index = PictureIndex(download, id_in_2016)
    without_pictures = []
    earlier_ids: set[str] = set()
    for file, split in splits.items():
        first_row = len(corpus.rows)
        pictures = PostPictures(index, file, corpus)
        _read_organisers_file(file, split, pictures, corpus)
        ids = {row.id for row in corpus.rows[first_row:]}
        if 2 * len(ids & earlier_ids) > min(len(ids), len(earlier_ids)):
            raise ValueError(several_years)
        earlier_ids |= ids
        if pictures.all_missing():
            without_pictures.append(file)

    if without_pictures and any(row.picture for row in corpus.rows):
        raise ValueError(
            f"no picture of {without_pictures[0]} is there, though the other split has them. The training pictures of "
            "2016 are in the two archives under mediaeval2015: unpack every archive, and pass the folder that holds "
            "both years as --images"
        )
    return corpus


def _organisers_split(file: Path) -> str:
    folder_words = re.split(r"[^a-z]+", file.resolve().parent.name.lower())
    in_test_folder = "testset" in folder_words or "test" in folder_words
    return "test" if in_test_folder or "groundtruth" in file.name.lower() else "train"


def _read_organisers_file(file: Path, split: str, pictures: PostPictures, corpus: Corpus) -> None:
    """Some of these posts show a video, and are kept as text."""
    for record in read_records(file, _TEXT, _IMAGE, quoted=False):
        with corpus.reading(record.origin):
            record.check()
            label = _WORD_LABELS(record.get("label"), record.origin)
            picture = pictures.find(picture_names(record.get(*_IMAGE)), label)
            corpus.add(_row(record, picture, label, split))
    pictures.check()


def _row(record: Record, picture: Picture | None, label: int, split: str | None) -> Row:
    image_ids = picture_names(record.get(*_IMAGE))
    return Row(
        id=(record.string(*_ID) or record.origin).strip(),
        text=record.string(*_TEXT) or "",
        picture=picture,
        label=label,
        event=event_of(image_ids[0]) if image_ids else None,
        split=split,
        origin=record.origin,
        time=record.get("timestamp"),
    )
