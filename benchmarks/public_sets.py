"""The public sets of labelled texts that the bundled checkpoint learns from, without the marks of their collection."""

import gzip
import json
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from dataset_scripts.corpus import Corpus, Row
from modeling_shared.posts.post import FAKE, REAL, clean_text

NO_TERMS = "Its authors state no licence."
PLAIN_LABELS = {"fake": FAKE, "real": REAL}
# Not "half true", "mixture", "unverified" and the like, which are neither.
RATINGS = {"pants-fire": FAKE, "false": FAKE, "mostly-true": REAL, "true": REAL}

# Each of these goes with one label in some set, and says only how that label's rows were collected.
_COLLECTION_MARKS = re.compile(r"^Says,? |\bURL\b|… ?展开|\?*\ufffd|\?{3}(?=\w)")
_MISREAD_QUOTES = str.maketrans("ÒÓÕ", '""\'')
_QUOTES_AND_STOPS = '"“”. '


class PublicSet(NamedTuple):
    file: str
    credit: str
    text_key: str = "text"
    label_key: str = "label"
    labels: Mapping[str, int] = PLAIN_LABELS


PUBLIC_SETS = {
    "amg": PublicSet("posts/amg.jsonl.gz", f"AMG: Guo et al., 2025. {NO_TERMS}"),
    "ced": PublicSet("posts/ced.jsonl.gz", f"CED: Song et al., 2018. {NO_TERMS}"),
    "coaid": PublicSet("posts/coaid.jsonl.gz", f"CoAID: Cui and Lee, 2020. {NO_TERMS}"),
    "constraint": PublicSet("posts/constraint.jsonl.gz", f"Constraint: Patwa et al., 2021. {NO_TERMS}"),
    "liar": PublicSet(
        "posts/liar.jsonl.gz",
        "LIAR: Wang, 2017, labelled by PolitiFact. For research use only.",
        label_key="rating",
        labels=RATINGS,
    ),
    "snopes": PublicSet(
        "claims/snopes.jsonl.gz",
        "Claims that Snopes worded and rated, from public copies of its pages. For research use.",
        text_key="claim",
        label_key="rating",
        labels=RATINGS,
    ),
    "twitter1516": PublicSet(
        "posts/twitter1516.jsonl.gz",
        f"Twitter15 and Twitter16: Ma et al., 2017. {NO_TERMS}",
        labels={"false": FAKE, "true": REAL, "non-rumor": REAL},
    ),
}


def read_public_set(folder: Path, name: str) -> Corpus:
    """The set's rows that are plainly fake or real and have a text. `folder` holds posts/ and claims/."""
    source = PUBLIC_SETS[name]
    corpus = Corpus(about={"source": name, "credit": source.credit})
    with gzip.open(folder / source.file, "rt", encoding="utf-8") as lines:
        for number, line in enumerate(lines):
            record = json.loads(line)
            text = without_shortcuts(record[source.text_key])
            label = source.labels.get(record[source.label_key])
            if text and label is not None:
                corpus.add(Row(f"{name}-{number}", text, label=label))
    return corpus


def without_shortcuts(text: str) -> str:
    """The text without its collectors' marks. Half of all Latin texts get a final full stop, whatever their label."""
    text = _COLLECTION_MARKS.sub("", clean_text(text).translate(_MISREAD_QUOTES))
    text = " ".join(text.split()).strip(_QUOTES_AND_STOPS)
    gets_stop = text[-1:].isalnum() and text[-1].isascii() and zlib.crc32(text.encode()) % 2
    return f"{text}." if gets_stop else text
