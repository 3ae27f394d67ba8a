"""Weibo21: the spreadsheets that LLM-MRD uses, the authors' JSON Lines, or a conversion of their pickles."""

from ..corpus import Corpus
from .benchmark_files import SPLIT_PATTERN, Download
from .benchmark_tables import ONE_IS_FAKE, ZERO_IS_FAKE, Layout, find_layout, read_layout

CREDIT = "Nan et al., CIKM 2021, and labelled by them from Weibo's own rulings. For research use only."
WHERE_TO_GET = (
    "Weibo21's texts are dataset/example/MDFEND/mdfend.json in https://github.com/NPURG/FaKnow. "
    "For its pictures, apply to the authors: see https://github.com/kennqiang/MDFEND-Weibo21"
)
_LAYOUTS = [
    # 0 is fake, unlike in the authors' release: yingqichao/fnd-bootstrap, data_preprocess/Weibo21_build.py.
    Layout(r"(train|val|test)_datasets\.xlsx", ZERO_IS_FAKE),
    Layout(r"(train|val|test)_datasets_Weibo21\.xlsx", ZERO_IS_FAKE),
    Layout(r"(fake|real)_release_all\.json", labels=None),
    # Conversions of the authors' pickles, which keep their labels.
    Layout(r"mdfend\.json", ONE_IS_FAKE),
    *[Layout(rf"{SPLIT_PATTERN}\.{extension}", ONE_IS_FAKE) for extension in ("json", "jsonl", "csv", "xlsx")],
]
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
# FaKnow numbers them in this order.
_DOMAINS |= {str(number): name for number, name in enumerate(_DOMAINS.values())}


def read(download: Download) -> Corpus:
    found = find_layout(download, _LAYOUTS)
    if found is None:
        expected = (
            "train_datasets.xlsx, fake_release_all.json or mdfend.json (pickles can run code, and are not loaded)"
        )
        raise download.not_found(expected, WHERE_TO_GET)
    layout, files = found
    return read_layout(layout, files, download, _DOMAINS)
