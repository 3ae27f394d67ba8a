import numpy as np
import pytest
from helpers import COMPACT, metrics_of, train, train_arguments

from dataset_scripts.corpus import Row
from dataset_scripts.storage import read_dataset, write_dataset
from fake_news_detection.experiments import runs
from fake_news_detection.experiments.results import p_value
from modeling_shared.posts.pictures import Picture

QUICK = [*COMPACT, "--epochs", 1, "--hidden_size", 24, "--batch_size", 64]


def lines_of(text):
    """The cells of each Markdown row, by its first cell. Where a name repeats, its first row counts."""
    lines = {}
    for line in text.splitlines():
        if line.startswith("|"):
            name, *cells = [cell.strip() for cell in line.split("|")[1:-1]]
            lines.setdefault(name, cells)
    return lines


def test_every_table_runs_and_a_second_call_trains_nothing(own_dataset, tmp_path, cli, monkeypatch):
    corpus = read_dataset(own_dataset)
    for row in corpus.rows:
        row.columns["pseudo_label"] = row.label
    write_dataset(corpus, own_dataset)
    arguments = [*train_arguments(own_dataset, tmp_path / "out", *QUICK), "--similarity_threshold", 0.999, "--seeds", 0]
    arguments += ["--models", "llm-mrd"]
    first = cli("experiments", *arguments).out
    lines = lines_of(first)
    assert {"TF-IDF", "without feature extractors", "heads = 4", "FCN-LP + LLM", "mask rate 0.9"} <= set(lines)
    assert lines["without the reasoning prompts"][0].startswith("unmeasured")
    assert lines["the LLM alone; real where it gave no verdict"][2] == "1.000"
    assert float(lines["TF-IDF, C = 10"][0]) > 0.8
    assert len(list((tmp_path / "out").glob("own-*.md"))) == 9

    monkeypatch.setattr(runs, "fit_detector", None)
    assert cli("experiments", *arguments).out == first
    hidden = cli(
        "experiments", *arguments, "--tables", "teacher", "--validation_only", "--simple_prompts", own_dataset
    ).out
    assert "test accuracy" not in hidden
    assert lines_of(hidden)["without the reasoning prompts"] == lines_of(hidden)["LLM-MRD"]


def test_the_main_table_is_what_train_gives_on_the_same_split(dataset, tmp_path, cli):
    table = cli(
        "experiments", *train_arguments(dataset, tmp_path / "out", *QUICK), "--seeds", 1, "--tables", "main"
    ).out
    expected = metrics_of(train(dataset, tmp_path / "run", *QUICK, "--seed", 1))["test"]
    accuracy, _, _, auc = map(float, lines_of(table)["LLM-MRD"][2:6])
    assert (accuracy, auc) == pytest.approx((expected["accuracy"], expected["auc"]), abs=1e-3)


def test_the_trust_table_is_what_train_gives_by_default(dataset, tmp_path, cli):
    arguments = [*QUICK, "--hold_out", "auto"]
    table = cli(
        "experiments", *train_arguments(dataset, tmp_path / "out", *arguments), "--seeds", 0, "--tables", "trust"
    )
    expected = metrics_of(train(dataset, tmp_path / "run", *arguments))
    for split in ("validation", "test"):
        assert float(lines_of(table.out)[f"{split}: AUC"][0]) == pytest.approx(expected[split]["auc"], abs=1e-3)


def test_a_gain_on_one_picture_is_not_significant():
    worse = np.arange(400)[None] >= 60
    better = np.ones((3, 400), bool)
    assert p_value(better, worse, [Row("", "")] * 400) < 0.01
    assert p_value(better, worse, [Row("", "", Picture(str(i // 60), b"")) for i in range(400)]) > 0.3
    assert p_value(worse, worse, [Row("", "")] * 400) == 1
