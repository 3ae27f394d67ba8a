"""Weibo (Jin et al.): three lines a post, in four files whose names give the split and the label."""

from ..corpus import Corpus, Row
from ..labels import FAKE, REAL
from ..tables.text_files import open_text
from .benchmark_files import Download, split_in_name

CREDIT = (
    "Jin et al., ACM Multimedia 2017. Rumours labelled by Weibo's debunking system. No licence stated; cite the paper."
)


def read(download: Download) -> Corpus:
    corpus = Corpus()
    files = download.find(r"(train|test)_(non)?rumor\.txt")
    if not files:
        raise download.not_found("train_rumor.txt, train_nonrumor.txt, test_rumor.txt and test_nonrumor.txt")
    for file in files:
        with open_text(file, newline="\n") as text:
            lines = [line.rstrip("\r\n") for line in text]
        while lines and not lines[-1].strip():
            lines.pop()
        for start in range(0, len(lines), 3):
            header, urls, content = [*lines[start : start + 3], "", ""][:3]
            origin, fields = f"{file.name} line {start + 1}", header.split("|")
            if len(fields) < 15 or not fields[0].strip().isdecimal():
                raise ValueError(f"{origin} is not a post's first line; a line above it is missing or extra")
            with corpus.reading(origin):
                # The user's name and the picture's folder both give the label away, so neither is kept.
                row = Row(
                    id=fields[0].strip(),
                    text=content,
                    picture=download.picture_if_here(urls.split("|"), corpus),
                    label=REAL if "nonrumor" in file.name.lower() else FAKE,
                    split=split_in_name(file),
                    origin=origin,
                    time=fields[4] if fields[4].isdecimal() else f"{fields[4]} +0800",
                )
                corpus.add(row)
    return corpus
