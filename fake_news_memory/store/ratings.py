"""The label that a fact-checker's rating gives, where it plainly gives one."""

from modeling_shared.posts.labels import LabelReader
from modeling_shared.posts.post import FAKE, LABELS, UNLABELLED

# Not "Mostly false", "Satire", "Misleading" and the like: what those mean is the desk's own choice.
PLAINLY_FAKE = [
    *["false", "pants on fire", "pants on fire!", "pants-fire", "four pinocchios", "really false", "totally false"],
    *["incorrect", "untrue", "not true", "wrong", "fabricated", "altered", "scam"],
    *[
        "falso",
        "falsa",
        "bulo",
        "faux",
        "fausse",
        "falsch",
        "onwaar",
        "fałsz",
        "yanlış",
        "salah",
        "hoaks",
        "ложь",
        "фейк",
    ],
    *["错误", "錯誤", "不实", "不實", "誤り", "거짓", "زائف", "خطأ", "झूठ", "फर्जी", "गलत"],
]
PLAINLY_REAL = [
    *["true", "correct", "accurate", "verdadero", "verdadeiro", "vrai", "wahr", "richtig", "vero", "prawda", "doğru"],
    *["benar", "правда", "正确", "正確", "사실", "صحيح", "सच", "सही"],
]
_PLAIN_RATINGS = LabelReader(PLAINLY_FAKE, PLAINLY_REAL)


def label_of_rating(rating: str | None) -> str | None:
    # A reason may follow, as in "False: the photo is old". After "True:" it may be a reservation.
    if rating and _PLAIN_RATINGS.get(rating.partition(":")[0]) == FAKE:
        return LABELS[FAKE]
    label = _PLAIN_RATINGS.get(rating)
    return None if label is None or label == UNLABELLED else LABELS[label]
