"""Weibo (Jin et al.): the authors' text files, or the tables that LLM-MRD and GLPN-LLM load."""

from pathlib import Path
from statistics import mean

from modeling_shared.posts.post import FAKE, REAL

from ..corpus import Corpus, Row
from ..tables.text_files import open_text
from .benchmark_files import Download, split_in_name
from .benchmark_tables import GRAPH_FILES, ONE_IS_FAKE, ZERO_IS_FAKE, Layout, find_layout, read_layout
from .picture_index import PictureIndex
from .post_pictures import PostPictures, picture_names

CREDIT = (
    "Jin et al., ACM Multimedia 2017. Rumours labelled by Weibo's debunking system. No licence stated; cite the paper."
)
WHERE_TO_GET = (
    "Weibo with its pictures is linked from https://github.com/yaqingwang/EANN-KDD18; "
    "its texts alone are in https://github.com/wangzhuang1911/Weibo-dataset"
)
_LAYOUTS = [
    # MMDFND's, which LLM-MRD loads. 1 is fake: yutchina/MMDFND, utils/utils.py.
    Layout(r"(train|val|test)_origin\.csv", ONE_IS_FAKE),
    # FCN-LP's, which GLPN-LLM loads. 0 is fake: zhaowanqing/FCN-LP, Training_and_Testing.ipynb.
    Layout(r"weibo_(train|val|test)\.csv", ZERO_IS_FAKE),
    Layout(GRAPH_FILES, ZERO_IS_FAKE),
    # MMDFND's again, under the other names in its run.py.
    Layout(r"(train|val|test)\.csv", ONE_IS_FAKE),
    # 0 is fake: yingqichao/fnd-bootstrap, data_preprocess/weibo_build.py.
    Layout(r"(train|val|test)_datasets\.xlsx", ZERO_IS_FAKE),
    Layout(r"(train|test)_datasets_WWW_new\.xlsx", ZERO_IS_FAKE),
]
# MMDFND's categories, under the names that Weibo21's have.
_DOMAINS = {
    "经济": "finance",
    "健康": "health",
    "军事": "military",
    "科学": "science",
    "政治": "politics",
    "国际": "international",
    "教育": "education",
    "娱乐": "entertainment",
    "社会": "society",
}
_HEADER_FIELDS = 15
# In the authors' files 79% of real posts have a 【headline】, and 21% of rumours.
_SWAPPED_HEADLINE_GAP = 0.3
_MIN_POSTS_PER_LABEL = 50


def read(download: Download) -> Corpus:
    files = download.find_once(r"(train|test)_(non)?rumor\.txt")
    if files:
        corpus = Corpus()
        index = PictureIndex(download)
        for file in files:
            _read_text_file(file, index, corpus)
        return corpus

    found = find_layout(download, _LAYOUTS)
    if found is None:
        raise download.not_found("train_rumor.txt, train_origin.csv or weibo_train.csv", WHERE_TO_GET)
    layout, files = found
    corpus = read_layout(layout, files, download, _DOMAINS)
    _check_headlines(corpus, files[0])
    return corpus


def _read_text_file(file: Path, index: PictureIndex, corpus: Corpus) -> None:
    """Three lines a post: its details, its pictures' URLs and its text. The file's name gives split and label."""
    with open_text(file, newline="\n") as text:
        lines = [line.rstrip("\r\n") for line in text]
    while lines and not lines[-1].strip():
        lines.pop()
    while len(lines) % 3:  # The last post's text can be empty.
        lines.append("")

    label = REAL if "nonrumor" in file.name.lower() else FAKE
    pictures = PostPictures(index, file, corpus)
    for start in range(0, len(lines), 3):
        header, urls, content = lines[start : start + 3]
        origin = f"{file.name} line {start + 1}"
        fields = header.split("|")
        post_id = fields[0].strip()
        if len(fields) < _HEADER_FIELDS or not post_id.isdecimal():
            raise ValueError(f"{origin} is not a post's first line; a line above it is missing or extra")
        # Either milliseconds since 1970, or the time in Beijing.
        time = fields[4] if fields[4].isdecimal() else f"{fields[4]} +0800"
        with corpus.reading(origin):
            # The user's name and the picture's folder both give the label away, so neither is kept.
            picture = pictures.find(picture_names(urls), label)
            corpus.add(Row(post_id, content, picture, label, split=split_in_name(file), origin=origin, time=time))
    pictures.check()


def _check_headlines(corpus: Corpus, file: Path) -> None:
    """Tables go round with either meaning of 0 and 1, and some have no picture folders to tell them apart by."""
    fake = ["【" in row.text for row in corpus.rows if row.label == FAKE]
    real = ["【" in row.text for row in corpus.rows if row.label == REAL]
    if min(len(fake), len(real)) < _MIN_POSTS_PER_LABEL:
        return
    if mean(fake) - mean(real) > _SWAPPED_HEADLINE_GAP:
        raise ValueError(
            f"{file} seems to have fake and real swapped: {mean(fake):.0%} of the posts read as fake have a "
            f"【headline】 and {mean(real):.0%} of the others, while in Weibo it is the real posts that have one. "
            "Swap 0 and 1 in the label column of each split's file"
        )
