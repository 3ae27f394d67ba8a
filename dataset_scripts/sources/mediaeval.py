"""MediaEval's Verifying Multimedia Use (GLPN-LLM's "Twitter"): the CSV packaging, or the organisers' own files."""

from pathlib import Path

from modeling_shared.pictures import Picture

from ..corpus import Corpus, Row
from ..labels import LabelReader
from ..tables.reading import read_table
from ..tables.records import Record, TableOptions
from .benchmark_files import Download, split_in_name

CREDIT = (
    "Boididou et al., IJMIR 2018. Labelled by the task's organisers at MKLab/CERTH. "
    "The corpus is under Apache-2.0; the posts and photos belong to third parties."
)
_ID, _TEXT, _IMAGE = ("post_id", "tweetId"), ("post_text", "tweetText"), ("image_id", "image_id(s)", "imageId(s)")
_LABELS = LabelReader(fake=["humor"])  # As the task counts it.


def read(download: Download) -> Corpus:
    corpus = Corpus()
    if files := download.find(r"(train_posts(_clean)?|test_posts)\.csv"):
        for file in files:
            if not (file.stem == "train_posts" and file.with_name("train_posts_clean.csv") in files):
                _read_packaged(file, download, corpus)
    elif files := download.find(r"(tweets|posts|posts_groundtruth)\.txt"):
        _read_originals(files, download, corpus)
    else:
        raise download.not_found("train_posts_clean.csv and test_posts.csv, or the organisers' tweets.txt or posts.txt")
    return corpus


def _read_packaged(file: Path, download: Download, corpus: Corpus) -> None:
    split = split_in_name(file)
    records = list(read_table(file, TableOptions(_TEXT)))
    for record in records:
        _undo_swallowing(record, corpus)
    if records and not download.picture(record.string(*_IMAGE) or "" for record in records):
        raise ValueError(f"no picture of {file.name} is there: {file.parent / f'images_{split}'} is empty or missing")
    for record in records:
        with corpus.reading(record.origin):
            record.check()
            picture = download.picture_or_error(record.string(*_IMAGE) or "", f"images_{split}")
            corpus.add(_row(record, picture, split))


def _undo_swallowing(record: Record, corpus: Corpus) -> None:
    """A stray quote made some texts swallow raw lines, labels included. The post's own is the first of them."""
    fields = (record.string(*_TEXT) or "").split("\n")[0].rstrip("\r").split("\t")
    if len(fields) == 6 and fields[-1] in ("fake", "real"):
        names = ("post_text", "user_id", "username", "image_id", "timestamp", "label")
        record.cells.update({record.name_of(name) or name: value for name, value in zip(names, fields, strict=True)})
        corpus.notes["had swallowed later lines of the source, labels included, and were cut back to their own"] += 1


def _read_originals(files: list[Path], download: Download, corpus: Corpus) -> None:
    # The 2016 test set comes twice, with and without its labels.
    files = [f for f in files if not (f.name == "posts.txt" and f.with_name("posts_groundtruth.txt") in files)]
    splits = {
        file: "test" if "test" in f"{file.resolve().parent.name}{file.name}" or "truth" in file.name else "train"
        for file in files
    }
    if list(splits.values()).count("train") > 1:
        raise ValueError(
            f"{download.path} holds several years, and 2016 trains on 2015's test set; name one year's folder"
        )
    for file, split in splits.items():
        for record in read_table(file, TableOptions(_TEXT, quoted=False)):
            with corpus.reading(record.origin):
                record.check()
                picture = download.picture_if_here((record.string(*_IMAGE) or "").split(","), corpus)
                corpus.add(_row(record, picture, split))


def _row(record: Record, picture: Picture | None, split: str | None) -> Row:
    return Row(
        id=(record.string(*_ID) or record.origin).strip(),
        text=record.string(*_TEXT) or "",
        picture=picture,
        label=_LABELS(record.get("label"), record.origin),
        event=(record.string(*_IMAGE) or "").strip().partition("_")[0] or None,
        split=split,
        origin=record.origin,
        time=record.get("timestamp"),
    )
