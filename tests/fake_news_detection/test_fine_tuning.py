"""Training from a checkpoint, with LoRA, and on several datasets."""

import json
import shutil

import numpy as np
import pytest
import torch
from datasets import load_dataset
from helpers import COMPACT, metrics_of, noise, picture, sentence, train, write_csv
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoModel, pipeline

import fake_news_detection  # noqa: F401
from dataset_scripts.copies import copy_weights
from dataset_scripts.corpus import Corpus, Row
from fake_news_detection.evaluation.metrics import compute_metrics
from fake_news_detection.training.options import TrainingOptions
from fake_news_detection.training.rows.splits import even_weights, join_splits
from fake_news_detection.training.starting import choose_start
from modeling_shared.posts.pictures import Picture

POSTS = [{"text": sentence(1, True), "image": picture(1, True)}, {"text": sentence(2)}]


def probabilities(folder):
    return [result["fake_probability"] for result in pipeline("fake-news-detection", model=str(folder))(POSTS)]


@pytest.fixture(scope="module")
def adapted(dataset, tmp_path_factory):
    return train(dataset, tmp_path_factory.mktemp("lora"), *COMPACT, "--lora_rank", 2, "--lora_epochs", 2)


@pytest.fixture
def unlearnable(cli, tmp_path):
    """Few posts, all of them noise, and none with a picture."""
    rows = [{"text": noise(i), "label": ("real", "fake")[i % 2]} for i in range(40)]
    cli("prepare", "table", write_csv(tmp_path / "few.csv", rows), "--output", tmp_path / "few")
    return tmp_path / "few"


@pytest.mark.parametrize("name", ["text", "image"])
def test_each_encoder_gets_an_adapter_that_peft_reads_as_we_do(adapted, name):
    assert not (adapted / "encoders").exists()
    weights = load_file(adapted / "adapters" / name / "adapter_model.safetensors")
    assert len(weights) == 8 and all(tensor.any() for tensor in weights.values())
    encoder = AutoModel.from_pretrained(adapted).encoders[name]
    plain = type(encoder).from_pretrained({"text": "tiny/bert", "image": "tiny/wide"}[name])
    merged_by_peft = PeftModel.from_pretrained(plain, adapted / "adapters" / name).merge_and_unload().state_dict()
    for key, value in encoder.state_dict().items():
        if not key.startswith("pooler."):
            torch.testing.assert_close(value, merged_by_peft[key])


def test_an_adapter_survives_saving_and_merging_and_is_checked(adapted, dataset, tmp_path, cli):
    model = AutoModel.from_pretrained(adapted)
    expected = pytest.approx(probabilities(adapted), abs=1e-5)
    model.save_pretrained(tmp_path / "again")
    model.save_pretrained(tmp_path / "merged", embed_encoders=True)
    assert probabilities(tmp_path / "again") == expected == probabilities(tmp_path / "merged")
    assert not (tmp_path / "merged" / "adapters").exists()
    test = load_dataset(str(dataset), split="test")
    live = [result["fake_probability"] for result in pipeline("fake-news-detection", model=str(adapted))(test)]
    cached = metrics_of(adapted)["test"]["ece"]
    assert compute_metrics(np.array(test["label"]), np.array(live))["ece"] == pytest.approx(cached, abs=1e-4)
    shutil.copy(adapted / "adapters/text/adapter_model.safetensors", tmp_path / "again/adapters/image")
    with pytest.raises(OSError, match="damaged"):
        AutoModel.from_pretrained(tmp_path / "again")
    said = cli("train", "--dataset", dataset, "--output", tmp_path / "x", "--init", adapted, "--lora_rank", 2, code=1)
    assert "merge" in said.err


@pytest.mark.parametrize("trained", ["compact", "glpn"])
def test_init_keeps_what_the_checkpoint_knew(trained, request, unlearnable, tmp_path, cli):
    start = request.getfixturevalue(trained)
    cli("train", "--dataset", unlearnable, "--output", tmp_path / "next", "--init", start, "--epochs", 1)
    fake, real = probabilities(tmp_path / "next")
    assert fake > real and AutoModel.from_pretrained(tmp_path / "next").config.features_of("image")
    before, after = (load_file(folder / "model.safetensors") for folder in (start, tmp_path / "next"))
    changes = [(before[key] - after[key]).abs().max() for key in before if "classifier" in key or "standardize" in key]
    assert 0 < max(changes) < 0.01
    assert str(start.parent) not in "".join(path.read_text() for path in (tmp_path / "next").glob("*.[jm]*"))


def test_init_refuses_another_shape_and_gives_glpn_a_student(compact, glpn, unlearnable, tmp_path, cli):
    run = ["train", "--dataset", unlearnable, "--output", tmp_path / "next", "--epochs", 1, "--init"]
    assert "--views is fixed" in cli(*run, compact, "--views", "text", code=1).err
    assert "kl_weight" in cli(*run, compact, "--kl_weight", 2, code=1).err
    assert "llm-mrd cannot start" in cli(*run, glpn, "--model", "llm-mrd", code=1).err
    cli(*run, compact, "--model", "glpn")
    assert json.loads((tmp_path / "next" / "config.json").read_text())["student"]


@pytest.mark.parametrize(
    ("given", "about", "count", "start"),
    [
        ({}, {}, 1000, "bundled"),
        ({"hidden_size": 192, "epochs": 3}, {}, 50, "bundled"),
        ({}, {}, 1001, None),
        ({}, {"credit": "A benchmark's authors"}, 50, None),
        ({"from_scratch": True}, {}, 50, None),
        ({"model": "glpn"}, {}, 50, None),
        ({"preset": "base-en"}, {}, 50, None),
        ({"views": ["text"]}, {}, 50, None),
    ],
)
def test_only_a_desks_small_table_starts_from_the_bundled_checkpoint(given, about, count, start):
    options = choose_start(TrainingOptions([], "", **given), [Corpus(about=about)], [Row("", "")] * count)
    assert options.init == start


def test_several_datasets_lose_copies_and_are_weighed_so_that_no_language_tells_the_label():
    def part(text_of, fakes, count, has_picture=False):
        rows = [Row(str(i), text_of(i), label=int(i % 10 < fakes)) for i in range(count)]
        if has_picture:
            for i, row in enumerate(rows):
                row.picture = Picture.of(picture(i))
        return {"train": rows[20:], "validation": rows[:10], "test": rows[10:20]}

    parts = {
        "english": part(noise, 2, 200),
        "chinese": part(lambda i: f"水 {noise(i + 1000)}", 8, 120),
        "pictures": part(lambda i: noise(i + 2000), 7, 100, has_picture=True),
    }
    parts["pictures"]["train"][0].text = f"RT @someone {parts['english']['test'][0].text.upper()}"
    train_rows = join_splits(parts)["train"]
    assert len(train_rows) == 180 + 100 + 80 - 1
    labels = np.array([row.label for row in train_rows])
    names = np.array([row.dataset for row in train_rows])
    weights = copy_weights(train_rows)
    even = even_weights(train_rows)
    assert weights[names == "english"].sum() / weights[names == "chinese"].sum() == pytest.approx(1.8**0.5)
    for language in (names == "chinese", names != "chinese"):
        assert np.average(labels[language], weights=even[language]) == pytest.approx(0.5)


def test_a_run_on_several_datasets_scores_each(dataset, unlearnable, tmp_path):
    scores = metrics_of(train(dataset, tmp_path / "both", *COMPACT, "--dataset", dataset, unlearnable))
    assert scores["datasets"]["data"]["test"]["accuracy"] > 0.85
    assert sum(splits["test"]["n"] for splits in scores["datasets"].values()) == scores["test"]["n"]
    assert "| `few` | test | 8 |" in (tmp_path / "both" / "README.md").read_text()
