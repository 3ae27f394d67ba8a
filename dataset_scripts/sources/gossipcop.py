"""GossipCop: the articles with pictures that LLM-MRD uses, FakeNewsNet's crawl or its two CSVs, or a list of titles."""

import json
from pathlib import Path

from modeling_shared.post_error import PostError

from ..corpus import Corpus, Row
from ..labels import LabelReader
from ..tables.reading import read_table
from ..tables.records import TableOptions
from .benchmark_files import Download, split_in_name

CREDIT = "Shu et al., FakeNewsNet, 2018. Labelled by GossipCop. No open licence."
_TEXT = ("content", "post_text", "text", "title")


def read(download: Download) -> Corpus:
    """The fullest layout that the download has is the one read."""
    corpus = Corpus()
    crawled = [file for file in download.find(r"news[ _]content\.json") if file.parent.name.startswith("gossipcop")]
    if files := download.find(r"gossip_(train|test)\.csv"):
        _read_tables(files, LabelReader(real=[1]), download, corpus)  # Yes: in this release 1 is real.
    elif crawled:
        for file in crawled:
            origin = "/".join(file.parts[-3:])
            with corpus.reading(origin):
                corpus.add(_read_article(file, origin, download, corpus))
    elif files := download.find(r"all_data\.json") or download.find(r"gossipcop_(fake|real)\.csv"):
        _read_tables(files, LabelReader(fake=[1]), download, corpus)
    else:
        raise download.not_found("gossip_train.csv, gossipcop_fake.csv, all_data.json or FakeNewsNet's crawl")
    return corpus


def _read_tables(files: list[Path], labels: LabelReader, download: Download, corpus: Corpus) -> None:
    for file in files:
        for number, record in enumerate(read_table(file, TableOptions(_TEXT, ["id", "label"])), 1):
            with corpus.reading(record.origin):
                record.check()
                name = record.string("image", "image_id", "image_path") or ""
                label = file.stem[-4:] if file.stem.lower().startswith("gossipcop_") else record.get("label")
                row = Row(
                    id=record.string("id", "post_id") or f"{file.stem}-{number:05}",
                    text=record.string(*_TEXT) or "",
                    picture=download.picture_if_here([name], corpus, folder=file.stem.lower()),
                    label=labels(label, record.origin),
                    split=split_in_name(file),
                    origin=record.origin,
                )
                corpus.add(row)


def _read_article(file: Path, origin: str, download: Download, corpus: Corpus) -> Row:
    try:
        article = json.loads(file.read_bytes())
        text = "\n\n".join(filter(None, [article["title"], article["text"]]))
    except (ValueError, KeyError, TypeError) as error:
        raise PostError(f"not an article: {error!r}") from None
    # By the article's id: the names in its picture URLs ("image.jpg") recur across sites.
    picture = download.picture_if_here([file.parent.name] if article.get("top_img") else [], corpus)
    label = LabelReader()(file.resolve().parents[1].name, origin)
    return Row(file.parent.name, text, picture, label, origin=origin, time=article.get("publish_date"))
