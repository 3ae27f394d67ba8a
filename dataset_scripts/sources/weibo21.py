"""Weibo21: FaKnow's conversion, the authors' JSON Lines, or the spreadsheets that come with pictures."""

import re

from ..corpus import Corpus, Row
from ..labels import LabelReader
from ..tables.reading import read_table
from ..tables.records import Record, TableOptions
from .benchmark_files import Download, split_in_name

CREDIT = "Nan et al., CIKM 2021, and labelled by them from Weibo's own rulings. For research use only."
_DOMAINS = {
    "科技": "science",
    "军事": "military",
    "教育考试": "education",
    "灾难事故": "disasters",
    "政治": "politics",
    "医药健康": "health",
    "财经商业": "finance",
    "文体娱乐": "entertainment",
    "社会生活": "society",
}
_DOMAINS |= {str(number): name for number, name in enumerate(_DOMAINS.values())}
_TEXT = ("content", "text")
_LABELS = LabelReader(fake=[1])


def read(download: Download) -> Corpus:
    corpus = Corpus()
    files = (
        download.find(r"(train|val|test)_datasets\.xlsx")
        or download.find(r"(fake|real)_release_all\.json")
        or download.find(r"mdfend\.json|(train|val|test)\.(json|jsonl|csv|xlsx)")
    )
    if not files:
        raise download.not_found("train_datasets.xlsx, fake_release_all.json or mdfend.json (pickles are not loaded)")
    for file in files:
        for number, record in enumerate(read_table(file, TableOptions(_TEXT, ["label", "category"])), 1):
            with corpus.reading(record.origin):
                record.check()
                domain = (record.string("category", "domain") or "").strip()
                label = file.name[:4] if "release" in file.name else record.get("label")
                row = Row(
                    id=record.string("id") or f"{file.stem}-{number:05}",
                    text=record.string(*_TEXT) or "",
                    picture=download.picture_if_here(_picture_names(record), corpus),
                    label=_LABELS(label, record.origin),
                    domain=_DOMAINS.get(domain, domain or None),
                    split=split_in_name(file),
                    origin=record.origin,
                    time=record.get("timestamp"),
                )
                corpus.add(row)
    return corpus


def _picture_names(record: Record) -> list[str]:
    value = record.get("image", "piclists")
    if isinstance(value, list):
        return [str(name) for name in value]
    return re.split(r"[|,\[\]'\"\s]+", value) if isinstance(value, str) else []
