"""The columns of a stored dataset."""

from datasets import ClassLabel, Features, Image, List, Value

from modeling_shared.posts.post import LABELS, VIEWS

POST_FEATURES = Features(
    id=Value("string"),
    text=Value("string"),
    image=Image(),
    label=ClassLabel(names=list(LABELS)),
    event=Value("string"),
    domain=Value("string"),
)
TEACHER_FEATURES = Features(
    **{f"{view}_reasoning": Value("string") for view in VIEWS},
    **{f"{view}_reasoning_embedding": List(Value("float32")) for view in VIEWS},
    pseudo_label=ClassLabel(names=list(LABELS)),
    pseudo_confidence=Value("float64"),
)
