"""PHEME: the CSV subset that GLPN-LLM uses, or the original folders of threads."""

import json
from pathlib import Path

from modeling_shared.posts.post_error import PostError

from ..corpus import Corpus, Row
from .benchmark_files import SPLIT_PATTERN, Download, check_one_file_per_split, split_in_name
from .benchmark_tables import GRAPH_FILES, ONE_IS_FAKE, Layout, find_layout, note_graph_files, read_records
from .picture_index import PictureIndex
from .post_files import read_post_files
from .post_pictures import PostPictures

CREDIT = (
    "Zubiaga et al., 2017; labelled by journalists; CC BY 4.0. "
    'Here "fake" stands for "rumour": unverified when it was posted. Many rumours proved true.'
)
WHERE_TO_GET = (
    "PHEME's subset with pictures is dataset/pheme in https://github.com/drivsaf/MFAN; "
    "all its threads are at https://figshare.com/articles/PHEME_dataset_of_rumours_and_non-rumours/4010619"
)
# 1 is a rumour in all of them. GLPN-LLM's code takes it for real, but its files keep the labels of MFAN's content.csv.
_LAYOUTS = [
    Layout(rf"pheme_{SPLIT_PATTERN}\.csv", ONE_IS_FAKE),
    Layout(rf"(?!dataforGCN)(.*[^a-z])?{SPLIT_PATTERN}\.csv", ONE_IS_FAKE),
    Layout(r"content\.csv", ONE_IS_FAKE),
    Layout(GRAPH_FILES, ONE_IS_FAKE),
]
_TWITTER_EPOCH_MILLISECONDS = 1288834974657


def read(download: Download) -> Corpus:
    if found := find_layout(download, _LAYOUTS):
        layout, files = found
        check_one_file_per_split(files)
        corpus = Corpus()
        index = PictureIndex(download)
        for file in files:
            _read_subset(file, index, corpus)
        note_graph_files(layout, corpus)
        return corpus

    # The folder is source-tweet in the release of five events, and source-tweets in that of nine.
    tweets = [file for file in download.find(r"\d+\.json") if file.parent.name.startswith("source-tweet")]
    if tweets:
        return read_post_files(tweets, download, _read_thread, folders_shown=4)
    raise download.not_found("pheme_train.csv, content.csv or EVENT/rumours/ID/source-tweet/ID.json", WHERE_TO_GET)


def _read_subset(file: Path, index: PictureIndex, corpus: Corpus) -> None:
    pictures = PostPictures(index, file, corpus)
    for record in read_records(file, ["text"], ["imgnum", "mid"], ["label"]):
        with corpus.reading(record.origin):
            record.check()
            tweet_id = record.string("mid") or ""
            label = ONE_IS_FAKE(record.get("label"), record.origin)
            picture_number = record.string("imgnum")
            row = Row(
                id=tweet_id or record.origin,
                text=record.string("text") or "",
                picture=pictures.find([f"{picture_number}.jpg"] if picture_number else [], label),
                label=label,
                event=record.string("event"),
                split=split_in_name(file),
                origin=record.origin,
                time=_time_of_tweet(tweet_id),
                unstored={"imgnum": record.get("imgnum")},
            )
            corpus.add(row)
    pictures.check()


def _read_thread(file: Path, origin: str, pictures: PostPictures) -> Row:
    """One EVENT/LABEL/ID/source-tweet/ID.json. The release has no pictures; users save them by URL or by tweet id."""
    try:
        tweet = json.loads(file.read_bytes())
        text = tweet["text"]
        media = tweet.get("entities", {}).get("media", [])
        urls = [item["media_url"] for item in media]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise PostError(f"not a tweet: {error!r}") from None
    tweet_id = file.stem
    label_folder = file.resolve().parents[2]
    label = ONE_IS_FAKE(label_folder.name, origin)
    names = [tweet_id] if pictures.has(tweet_id) else urls
    return Row(
        id=tweet_id,
        text=text,
        picture=pictures.find(names, label),
        label=label,
        event=label_folder.parent.name.removesuffix("-all-rnr-threads"),
        origin=origin,
        time=_time_of_tweet(tweet_id),
    )


def _time_of_tweet(tweet_id: str) -> int | None:
    """Milliseconds since 1970. A tweet's id holds them above its low 22 bits, counted from Twitter's own epoch."""
    if not tweet_id.isdecimal():
        return None
    return (int(tweet_id) >> 22) + _TWITTER_EPOCH_MILLISECONDS
