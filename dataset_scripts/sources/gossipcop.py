"""GossipCop: the articles with pictures that LLM-MRD uses, FakeNewsNet's crawl or its two CSVs, or a list of titles."""

import json
from pathlib import Path

from modeling_shared.posts.labels import LabelReader
from modeling_shared.posts.post import FAKE
from modeling_shared.posts.post_error import PostError

from ..corpus import Corpus, Row
from .benchmark_files import Download
from .benchmark_tables import ONE_IS_FAKE, ZERO_IS_FAKE, Layout, find_layout, read_layout
from .post_files import read_post_files
from .post_pictures import PostPictures

CREDIT = "Shu et al., FakeNewsNet, 2018. Labelled by GossipCop. No open licence."
WHERE_TO_GET = (
    "GossipCop's titles, and a crawler for its articles, are in https://github.com/KaiDMML/FakeNewsNet. "
    "The articles with pictures are sent on request: see https://github.com/yingqichao/fnd-bootstrap"
)
# 0 is fake: yingqichao/fnd-bootstrap, data_preprocess/aaai_build.py.
_ARTICLE_LAYOUTS = [
    Layout(r"gossip_(train|test)\.csv", ZERO_IS_FAKE),
    Layout(r"gossip_(train|test)\.xlsx", ZERO_IS_FAKE),
]
_TITLE_LAYOUTS = [
    Layout(r"all_data\.json", ONE_IS_FAKE),
    Layout(r"gossipcop_(fake|real)\.csv", labels=None),
]
# A fifth of the articles are fake, and half in a balanced sample.
_SWAPPED_FAKE_SHARE = 0.7
_MIN_ARTICLES = 100


def read(download: Download) -> Corpus:
    """The fullest layout that the download has is the one read."""
    if found := find_layout(download, _ARTICLE_LAYOUTS):
        layout, files = found
        corpus = read_layout(layout, files, download)
        _check_balance(corpus, files[0])
        return corpus

    articles = download.find(r"news[ _]content\.json")
    articles = [file for file in articles if file.parent.name.startswith("gossipcop")]
    if articles:
        corpus = read_post_files(articles, download, _read_article, folders_shown=2)
        _report_failed_downloads(articles, corpus)
        return corpus

    if found := find_layout(download, _TITLE_LAYOUTS):
        layout, files = found
        return read_layout(layout, files, download)
    expected = "gossip_train.csv, gossipcop_fake.csv, all_data.json or FakeNewsNet's crawl"
    raise download.not_found(expected, WHERE_TO_GET)


def _check_balance(corpus: Corpus, file: Path) -> None:
    """The pictures' folders go by split, so only the balance of labels can show that a copy has them swapped."""
    articles = len(corpus.rows)
    fake = sum(row.label == FAKE for row in corpus.rows)
    if articles >= _MIN_ARTICLES and fake > _SWAPPED_FAKE_SHARE * articles:
        raise ValueError(
            f"{file} seems to have fake and real swapped: {fake / articles:.0%} of its articles are labelled 0, for "
            "fake, while a fifth of GossipCop is fake. Swap 0 and 1 in the label column of each split's file"
        )


def _read_article(file: Path, origin: str, pictures: PostPictures) -> Row:
    """One LABEL/ID/news content.json, as KaiDMML/FakeNewsNet's code/news_content_collection.py writes it."""
    try:
        article = json.loads(file.read_bytes())
        parts = [article["title"], article["text"]]
        text = "\n\n".join(part for part in parts if part)
    except (ValueError, KeyError, TypeError) as error:
        raise PostError(f"not an article: {error!r}") from None
    article_id = file.parent.name
    label = LabelReader()(file.resolve().parents[1].name, origin)
    # By the article's id: the names in its picture URLs ("image.jpg") recur across sites.
    picture = pictures.find([article_id] if article.get("top_img") else [], label)
    return Row(article_id, text, picture, label, origin=origin, time=article.get("publish_date"))


def _report_failed_downloads(articles: list[Path], corpus: Corpus) -> None:
    """The crawler makes each article's folder even when it cannot fetch the article."""
    fetched = {file.parent.name for file in articles}
    failed: dict[str, str] = {}
    for label_folder in sorted({file.parent.parent for file in articles}):
        for folder in sorted(label_folder.glob("gossipcop-*/")):
            if folder.name not in fetched:
                failed[folder.name] = f"{label_folder.name}/{folder.name}"
    corpus.left_out += [(origin, "the crawl has no article for it") for origin in failed.values()]
