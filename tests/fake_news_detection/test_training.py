import numpy as np
import pytest
import torch
from datasets import load_dataset
from helpers import ROOT, launch_two, metrics_of, noise, train, train_arguments, weights_of, write_csv
from safetensors.torch import load_file

from dataset_scripts.copies import copy_units
from dataset_scripts.corpus import Row
from dataset_scripts.storage import read_dataset, write_dataset
from fake_news_detection.evaluation.metrics import compute_metrics
from fake_news_detection.training import hardware, loop
from fake_news_detection.training.rows.sampling import draw_copies

NO_NOISE = ["--dropout", 0, "--feature_dropout", 0, "--modality_dropout", 0, "--epochs", 1]


def assert_close_weights(first, second):
    # Adam turns rounding error in a gradient that should be zero into a whole step, so compare on average.
    a, b = (load_file(folder / "model.safetensors") for folder in (first, second))
    assert torch.cat([(a[key] - b[key]).abs().flatten() for key in a]).mean() < 1e-5
    losses = [metrics_of(folder)["training"]["history"][0] for folder in (first, second)]
    assert losses[0] == pytest.approx(losses[1], abs=1e-3)


def test_metrics_are_those_of_the_pipeline(checkpoint, dataset, detect):
    test = load_dataset(str(dataset), split="test")
    results = detect(test)
    probabilities = np.array([result["fake_probability"] for result in results])
    unsure = np.array([result["unsure"] for result in results])
    again = compute_metrics(np.array(test["label"]), probabilities, unsure)
    assert metrics_of(checkpoint)["test"] == pytest.approx(again, abs=2e-3)
    assert again["accuracy"] >= 0.9


def test_the_seed_decides_the_run_and_teacher_rows_are_counted(dataset, tmp_path, cli):
    said = cli("train", *train_arguments(dataset, tmp_path / "a")).err
    assert f"text_reasoning: {metrics_of(tmp_path / 'a')['training']['n']}\n" in said
    assert weights_of(tmp_path / "a") == weights_of(train(dataset, tmp_path / "b"))
    assert weights_of(tmp_path / "a") != weights_of(train(dataset, tmp_path / "b", "--seed", 1))


def test_only_training_rows_reasoning_and_no_test_label_is_read(dataset, own_dataset, tmp_path):
    expected = weights_of(train(dataset, tmp_path / "a"))
    corpus = read_dataset(own_dataset)
    for row in corpus.split("validation") + corpus.split("test"):
        row.columns = {"text_reasoning": "other", "text_reasoning_embedding": np.ones(5, "f")}
        if row.split == "test":
            row.label = 1 - row.label
    write_dataset(corpus, own_dataset)
    assert weights_of(train(own_dataset, tmp_path / "b")) == expected

    corpus.split("train")[0].columns.clear()
    write_dataset(corpus, own_dataset)
    assert weights_of(train(own_dataset, tmp_path / "b")) != expected


def test_an_interrupted_run_resumes_exactly(dataset, tmp_path, cli, monkeypatch):
    expected = train(dataset, tmp_path / "whole", "--epochs", 4)
    run_epoch = loop.run_epoch
    epochs = []

    def interrupted(task, model, optimizer, epoch, *rest):
        epochs.append(epoch)
        loss = run_epoch(task, model, optimizer, epoch, *rest)
        if epochs == [0, 1, 2]:
            raise KeyboardInterrupt
        return loss

    monkeypatch.setattr(loop, "run_epoch", interrupted)
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_SAVES", 0)
    arguments = train_arguments(dataset, tmp_path / "cut", "--epochs", 4)
    cli("train", *arguments, code=130)
    assert "other data or settings" in cli("train", *arguments, "--seed", 1, code=1).err
    cli("train", *arguments)
    assert epochs == [0, 1, 2, 2, 3]
    assert weights_of(tmp_path / "cut") == weights_of(expected)
    assert metrics_of(tmp_path / "cut") == metrics_of(expected)


def test_early_stopping_keeps_the_best_epoch(dataset, tmp_path, monkeypatch):
    expected = weights_of(train(dataset, tmp_path / "two", "--epochs", 2))
    losses = iter([0.1, 0.2, 0.3, 0.4, 0.1])
    monkeypatch.setattr(loop, "MIN_UPDATES", 10)  # An epoch has 7, so the first one's low loss does not count.
    monkeypatch.setattr(loop, "fit_temperature", lambda *_: (1, next(losses)))
    stopped = train(dataset, tmp_path / "stopped", "--epochs", 9, "--patience", 2)
    assert len(metrics_of(stopped)["training"]["history"]) == 4
    assert weights_of(stopped) == expected


def test_accumulated_gradients_equal_a_large_batch(dataset, tmp_path):
    small = train(dataset, tmp_path / "a", *NO_NOISE, "--batch_size", 4, "--gradient_accumulation_steps", 4)
    assert_close_weights(small, train(dataset, tmp_path / "b", *NO_NOISE))


def test_two_processes_train_as_one_and_trackers_log(dataset, tmp_path):
    arguments = train_arguments(dataset, tmp_path / "two", *NO_NOISE, "--batch_size", 8, "--report_to", "tensorboard")
    launch_two(ROOT / "train_accelerate.py", *arguments, "--cache_dir", tmp_path / "cache")
    # Each process encoded a share, in files of its own, and nothing was encoded twice.
    shards = [list(load_file(shard)) for shard in (tmp_path / "cache").glob("text-*/*.features")]
    assert len(shards) == 2 and not set(shards[0]) & set(shards[1])
    assert metrics_of(tmp_path / "two")["training"]["settings"]["processes"] == 2
    assert list((tmp_path / "two" / "logs").rglob("events.*"))
    assert_close_weights(tmp_path / "two", train(dataset, tmp_path / "one", *NO_NOISE))


def test_bf16_trains_and_saves_full_precision(dataset, tmp_path):
    output = train(dataset, tmp_path, "--mixed_precision", "bf16", "--epochs", 2)
    weights = load_file(output / "model.safetensors").values()
    assert {tensor.dtype for tensor in weights if tensor.is_floating_point()} == {torch.float32}
    assert metrics_of(output)["test"]["auc"] > 0.8


@pytest.mark.parametrize(
    ("cuda", "bf16", "expected"), [(False, False, "no"), (True, True, "bf16"), (True, False, "fp16")]
)
def test_precision_follows_the_hardware(monkeypatch, cuda, bf16, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: bf16)
    assert hardware.choose_precision("auto") == expected


@pytest.mark.parametrize(("repeat", "each"), [(True, 3), (False, 1)])
def test_a_viral_picture_is_capped_and_its_posts_take_turns(repeat, each):
    pictures = np.array([0] * 1051 + [1051, 1052])
    first, second = (draw_copies(pictures, 3, np.random.default_rng(epoch), repeat) for epoch in range(2))
    assert sorted(pictures[first]) == [0] * 3 + [1051] * each + [1052] * each
    assert len(set(first)) == 5 and set(first) & set(second) == {1051, 1052}
    assert sorted(draw_copies(np.arange(9), 3, np.random.default_rng(0), repeat)) == list(range(9))


def test_bad_requests_fail_clearly_and_harm_nothing(dataset, tmp_path, cli):
    assert "not a prepared dataset" in cli("train", *train_arguments(tmp_path, tmp_path / "run"), code=1).err
    (tmp_path / "config.json").write_text("{}")
    assert "choose another folder" in cli("train", *train_arguments(dataset, tmp_path), code=1).err
    table = write_csv(tmp_path / "a.csv", [{"text": f"post {i}", "label": "real"} for i in range(9)])
    cli("prepare", "table", table, "--output", tmp_path / "data")
    assert "no post labelled fake" in cli("train", *train_arguments(tmp_path / "data", tmp_path / "run"), code=1).err


def test_booleans_work_bare_and_flags_take_either_joiner(dataset, tmp_path):
    flags = ["--from_scratch", "--use-wording", "--use_attention", "false", "--label-smoothing=0.1", "--epochs", 1]
    settings = metrics_of(train(dataset, tmp_path, *flags))["training"]["settings"]
    expected = {"from_scratch": True, "use_wording": True, "use_attention": False, "label_smoothing": 0.1}
    assert settings.items() >= expected.items()


def test_copies_of_a_text_are_drawn_as_one_post():
    rows = [Row("", f"RT @user{i}: {noise(0)}") for i in range(400)] + [Row("", noise(i)) for i in range(1, 300)]
    drawn = draw_copies(copy_units(rows), 3, np.random.default_rng(0), repeat=True)
    assert (drawn < 400).mean() == 1 / 300
