import json
import re

import evaluate
import numpy as np
import pytest
from helpers import metrics_of
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from dataset_scripts.storage import read_dataset, write_dataset
from fake_news_detection import METRICS, extras
from fake_news_detection.evaluation.metrics import compute_intervals, compute_metrics, weighted_scores

POSTS = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 10), st.integers(1, 3)), min_size=1, max_size=30)


@pytest.mark.filterwarnings("ignore")
@given(POSTS)
def test_scores_equal_scikit_learns_with_ties_weights_and_one_class(posts):
    labels, tenths, weights = np.array(posts).T
    scores = weighted_scores(labels, tenths / 10, None, weights[None].astype(float))
    pair = {"y_true": labels, "y_pred": (tenths > 5).astype(int), "sample_weight": weights}
    macro = sk.precision_recall_fscore_support(**pair, average="macro", zero_division=0)
    per_class = sk.precision_recall_fscore_support(**pair, labels=[0, 1], zero_division=np.nan)
    expected = {"accuracy": sk.accuracy_score(**pair), "auc": sk.roc_auc_score(labels, tenths, sample_weight=weights)}
    for score, mean, (real, fake) in zip(("precision", "recall", "f1"), macro, per_class, strict=False):
        expected |= {f"macro_{score}": mean, f"{score}_real": real, f"{score}_fake": fake}
    assert {name: scores[name][0] for name in expected} == pytest.approx(expected, nan_ok=True)


def test_metrics_by_hand():
    probabilities = np.array([0.95, 0.35, 0.25, 0.05])
    metrics = compute_metrics(np.array([1, 1, 0, 0]), probabilities, probabilities == 0.35)
    expected = {"n": 4, "ece": (0.1 + 0.65 + 0.25) / 4, "decided_share": 0.75, "decided_error": 0}
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)
    assert compute_metrics(np.array([1]), np.array([0.9]))["auc"] is None


def test_intervals_resample_pictures_and_not_rows():
    labels = np.ones(1000, int)
    pictures = np.arange(1000) // 100
    probabilities = np.where(pictures < 7, 0.9, 0.1)
    by_row = compute_intervals(labels, probabilities, None, [None] * 1000)
    assert by_row["accuracy"] == pytest.approx([0.672, 0.728], abs=0.006) and by_row["auc"] is None
    by_picture = compute_intervals(labels, probabilities, None, pictures.tolist())
    assert by_picture["accuracy"] == pytest.approx([0.4, 1], abs=0.1)
    assert compute_intervals(labels, probabilities, None, [0] * 1000)["accuracy"] is None


def test_the_evaluate_module_works_offline_and_keeps_probabilities():
    module = evaluate.load(METRICS)
    module.add_batch(predictions=[0.9, 0.6], references=[1, 0])
    scores = module.compute(predictions=[0.2], references=[0], groups=["a", "a", "b"])
    assert (scores["n"], scores["accuracy"], scores["auc"]) == (3, 2 / 3, 1)
    assert scores["intervals"]["accuracy"] == [0.5, 1]  # Group "a" drawn twice, and group "b" drawn twice.
    with pytest.raises(ValueError, match="references are 0"):
        module.compute(predictions=[1, 0], references=[0.9, 0.2])


@pytest.mark.parametrize("trained", ["compact", "glpn"])
def test_evaluate_repeats_trainings_scores_and_slices_add_up(trained, request, dataset, cli):
    folder = request.getfixturevalue(trained)
    scores = json.loads(cli("evaluate", dataset, "--model", folder, "--json").out)
    expected = metrics_of(folder)["test"]
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert set(scores["slices"]) == {"modality", "near-copy in training"} and scores["independent"] < scores["n"]
    for slices in scores["slices"].values():
        assert sum(metrics["n"] for metrics in slices.values()) == scores["n"]
    on_train = json.loads(cli("evaluate", dataset, "--model", folder, "--json", "--split", "train").out)
    assert list(on_train["slices"]["near-copy in training"]) == ["yes"]


def test_the_report_stands_alone_and_keeps_text_as_text(own_dataset, compact, cli, tmp_path):
    corpus = read_dataset(own_dataset)
    for row in corpus.split("test"):
        row.text += " <script>x</script>"
        row.event = "<b>flood</b>"
        row.label = 1
    write_dataset(corpus, own_dataset)
    assert "flood" in cli("evaluate", own_dataset, "--model", compact, "--report", tmp_path / "report.html").out
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page and "<b>" not in page
    assert page.count('src="data:image/png') == 5 and "data:image/jpeg" in page
    assert not re.search(r'(src|href)="(?!data:)', page)


def test_a_missing_extra_names_its_install_command(dataset, compact, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    said = cli("evaluate", dataset, "--model", compact, "--report", tmp_path / "r.html", code=1).err
    assert 'pip install "fake-news-detection[evaluate]"' in said
