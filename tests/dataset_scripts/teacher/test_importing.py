import numpy as np
import pytest
from helpers import EMBEDDER, write_csv
from sentence_transformers import SentenceTransformer

from dataset_scripts.storage import read_dataset


@pytest.fixture
def annotate(cli, own_dataset, tmp_path):
    def run(rows, *more, code=0):
        return cli("annotate", own_dataset, "--from-file", write_csv(tmp_path / "a.csv", rows), *more, code=code)

    return run


def columns(folder):
    return {row.id: row.columns for row in read_dataset(folder).rows}


def test_chains_join_by_id_are_embedded_and_leave_the_rest_alone(annotate, own_dataset):
    before = columns(own_dataset)
    rows = [{"Key": "p2", "why": "a ferry report"}, {"Key": "p3", "why": "Fake."}, {"Key": "nope", "why": "a b"}]
    report = annotate(rows, "--id-column", "key", "--column", "text_reasoning=why", "--teacher", "some-llm").out
    assert "1 unmatched" in report and "1 text_reasoning not set" in report and "1 text_reasoning set" in report
    after = columns(own_dataset)
    expected = SentenceTransformer(EMBEDDER).encode("a ferry report")
    np.testing.assert_allclose(after.pop("p2")["text_reasoning_embedding"], expected, atol=1e-5)
    np.testing.assert_equal(after, {key: value for key, value in before.items() if key != "p2"})
    card = (own_dataset / "README.md").read_text()
    assert "some-llm" in card and EMBEDDER in card and str(own_dataset.parent) not in card


def test_verdicts_need_their_polarity(annotate, own_dataset):
    rows = [
        {"id": "p0", "pred": "1.0", "sure": "85%"},
        {"id": "p1", "pred": "0", "sure": ""},
        {"id": "p2", "pred": "2", "sure": "1"},
    ]
    mapping = ["--column", "pseudo_confidence=sure", "--column", "pseudo_label=pred"]
    assert "--fake-label" in annotate(rows, *mapping, code=1).err
    annotate(rows, *mapping, "--fake-label", "0")
    found = columns(own_dataset)
    verdicts = [(found[row["id"]].get("pseudo_label"), found[row["id"]].get("pseudo_confidence")) for row in rows]
    assert verdicts == [(0, 0.85), (1, None), (None, None)]
    annotate(rows, *mapping[2:], "--fake-label", "0")
    assert "pseudo_confidence" not in columns(own_dataset)["p0"]


@pytest.mark.parametrize(
    ("rows", "column", "message"),
    [
        ([{"id": "x", "a": "b c"}], "text_reasoning=a", "none of the 1 ids"),
        ([{"id": "p0", "a": "b c"}], "text_reasoning=b", "no column named 'b'"),
        ([{"id": "p0", "a": "b c"}], "label=a", "cannot import 'label'"),
        ([{"id": "p0", "a": "b c"}, {"id": "p0", "a": "d e"}], "text_reasoning=a", "line 3: id p0 comes twice"),
        ([{"id": "p0", "a": "85"}], "pseudo_confidence=a", "not between 0 and 1"),
    ],
)
def test_a_bad_import_changes_nothing(annotate, own_dataset, rows, column, message):
    card = (own_dataset / "README.md").read_text()
    assert message in annotate(rows, "--column", column, code=1).err
    assert (own_dataset / "README.md").read_text() == card
