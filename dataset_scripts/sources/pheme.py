"""PHEME: the CSV subset that GLPN-LLM uses, or the original folders of threads."""

import json
from pathlib import Path

from modeling_shared.post_error import PostError

from ..corpus import Corpus, Row
from ..labels import LabelReader
from ..tables.reading import read_table
from ..tables.records import TableOptions
from .benchmark_files import Download, split_in_name

CREDIT = (
    "Zubiaga et al., 2017; labelled by journalists; CC BY 4.0. "
    'Here "fake" stands for "rumour": unverified when it was posted. Many rumours proved true.'
)
_LABELS = LabelReader(fake=[1])


def read(download: Download) -> Corpus:
    corpus = Corpus()
    if files := download.find(r".*(train|test|val|validation)\.csv") or download.find(r"content\.csv"):
        for file in files:
            _read_subset(file, download, corpus)
    elif files := [file for file in download.find(r"\d+\.json") if file.parent.name.startswith("source-tweet")]:
        for file in files:
            origin = "/".join(file.parts[-5:])
            with corpus.reading(origin):
                corpus.add(_read_thread(file, origin, download, corpus))
    else:
        raise download.not_found("pheme_train.csv and pheme_test.csv, or EVENT/rumours/ID/source-tweet/ID.json")
    return corpus


def _read_subset(file: Path, download: Download, corpus: Corpus) -> None:
    for record in read_table(file, TableOptions(["text"], ["imgnum", "mid", "label"])):
        with corpus.reading(record.origin):
            record.check()
            row = Row(
                id=record.string("mid") or record.origin,
                text=record.string("text") or "",
                picture=download.picture_if_here([record.string("imgnum") or ""], corpus),
                label=_LABELS(record.get("label"), record.origin),
                event=record.string("event"),
                split=split_in_name(file),
                origin=record.origin,
                time=_time_of_tweet(record.string("mid") or ""),
                unstored={"imgnum": record.get("imgnum")},
            )
            corpus.add(row)


def _read_thread(file: Path, origin: str, download: Download, corpus: Corpus) -> Row:
    try:
        tweet = json.loads(file.read_bytes())
        text, media = tweet["text"], tweet.get("entities", {}).get("media", [])
    except (ValueError, KeyError, TypeError) as error:
        raise PostError(f"not a tweet: {error!r}") from None
    return Row(
        id=file.stem,
        text=text,
        picture=download.picture([file.stem]) or download.picture_if_here([m["media_url"] for m in media], corpus),
        label=_LABELS(file.resolve().parents[2].name, origin),
        event=file.resolve().parents[3].name.removesuffix("-all-rnr-threads"),
        origin=origin,
        time=_time_of_tweet(file.stem),
    )


def _time_of_tweet(tweet_id: str) -> int | None:
    """Milliseconds since 1970. A tweet's id holds them above its low 22 bits, counted from Twitter's own epoch."""
    return (int(tweet_id) >> 22) + 1288834974657 if tweet_id.isdecimal() else None
