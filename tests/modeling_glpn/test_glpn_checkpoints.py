"""GLPN as users meet it: trained from the command line, and scored by the pipeline."""

import shutil

import pytest
import torch
from datasets import load_dataset
from helpers import (
    GLPN,
    encoded,
    json_lines,
    metrics_of,
    picture,
    sentence,
    train,
    train_arguments,
    weights_of,
    write_csv,
    write_posts,
)
from transformers import AutoModel, AutoProcessor, pipeline

from dataset_scripts.storage import read_dataset, write_dataset

POSTS = [
    {"text": sentence(500 + i, i % 2), "image": encoded(picture(500 + i // 2, i % 2)) if i else None} for i in range(6)
]


def load(folder, **options):
    return pipeline("fake-news-detection", model=str(folder), **options)


def scores(results):
    return [result["fake_probability"] for result in results]


def test_a_repost_cites_its_neighbours_and_a_batch_changes_nothing(glpn, dataset):
    corpus = read_dataset(dataset)
    original = next(row for row in corpus.split("train") if row.picture)
    repost = {"text": "zzz", "image": original.picture.read()}
    detect = load(glpn)
    results = detect([repost, repost, *POSTS])
    assert {"id": original.id, "label": ("real", "fake")[original.label], "similarity": 1} in results[0]["neighbours"]
    assert "views" not in results[0]
    assert scores(results) == pytest.approx(
        [detect(post)["fake_probability"] for post in (repost, repost, *POSTS)], abs=1e-4
    )

    model = AutoModel.from_pretrained(glpn)
    processor = AutoProcessor.from_pretrained(glpn)
    inputs = processor(text=[post["text"] for post in POSTS], images=[post["image"] for post in POSTS])
    output = model(**inputs, labels=torch.tensor([0, 1] * 3))
    assert output.logits.softmax(-1)[:, 1].tolist() == pytest.approx(scores(results[2:]), abs=1e-4) and output.loss > 0


def test_metrics_are_the_pipelines_in_both_modes(glpn, dataset):
    test = load_dataset(str(dataset), split="test")
    metrics = metrics_of(glpn)
    for expected, options in ((metrics, {}), (metrics["transductive"], {"transductive": True})):
        results = load(glpn, **options)(test, batch_size=5)
        right = [
            result["label"] == ("real", "fake")[label] for result, label in zip(results, test["label"], strict=True)
        ]
        assert sum(right) / len(right) == expected["test"]["accuracy"] > 0.8


def test_flipping_every_test_label_changes_no_prediction(glpn, own_dataset, tmp_path):
    corpus = read_dataset(own_dataset)
    for row in corpus.split("test"):
        row.label = 1 - row.label
    write_dataset(corpus, own_dataset)
    flipped = train(own_dataset, tmp_path / "run", *GLPN)
    assert weights_of(flipped) == weights_of(glpn)
    before, after = (metrics_of(run)["transductive"]["test"]["accuracy"] for run in (glpn, flipped))
    assert after == pytest.approx(1 - before)


def test_detect_reads_pseudo_labels_only_when_transductive(glpn, checkpoint, cli, tmp_path):
    def run(label, *more, model=glpn, code=0):
        rows = [{"text": "zzz", "pseudo_label": label, "pseudo_confidence": "0.9"}] * 20
        return cli("detect", write_csv(tmp_path / "a.csv", rows), "--model", model, *more, code=code)

    assert scores(json_lines(run("fake").out)) == scores(json_lines(run("real").out))
    assert scores(json_lines(run("fake", "--transductive").out)) > scores(json_lines(run("0", "--transductive").out))
    assert "pseudo_label is fake (1), real (0) or empty" in run("maybe", "--transductive", code=1).err
    assert "needs a GLPN checkpoint" in run("fake", "--transductive", model=checkpoint, code=1).err


@pytest.mark.parametrize(
    "more",
    [
        ["--variant", "fcn"],
        ["--mixed_precision", "bf16"],
        ["--variant", "fcn-lp-llm"],
        ["--preset", "paper-en", "--clip_encoder", "tiny/clip"],
    ],
)
def test_the_comparisons_and_the_papers_recipe_train(dataset, tmp_path, more):
    output = train(dataset, tmp_path, *GLPN, "--epochs", 20, *more)
    assert metrics_of(output)["test"]["auc"] > 0.8 and load(output)(POSTS[1])["label"]


def test_the_llm_alone_repeats_its_verdict(dataset, tmp_path):
    detect = load(train(dataset, tmp_path, *GLPN, "--variant", "llm", "--epochs", 1))
    fake, real, none = detect([{"text": "ferry", "pseudo_label": label} for label in (1, "real", None)])
    assert (fake["label"], real["label"], none["fake_probability"], none["unsure"]) == ("fake", "real", 0.5, True)


def test_node_features_from_a_student_travel_inside_the_checkpoint(dataset, checkpoint, tmp_path):
    student = shutil.copytree(checkpoint, tmp_path / "private" / "student")
    output = train(dataset, tmp_path / "run", *GLPN, "--feature_model", student)
    shutil.rmtree(student)
    assert metrics_of(output)["test"]["accuracy"] > 0.9
    assert not any(b"private" in file.read_bytes() for file in output.glob("*.json"))
    detect = load(output)
    logits = detect.model(**detect.processor(text=POSTS[1]["text"], images=POSTS[1]["image"])).logits
    assert logits.softmax(-1)[0, 1].item() == pytest.approx(detect(POSTS)[1]["fake_probability"], abs=1e-3)


def test_node_features_from_a_column_on_text_alone(hub, cli, tmp_path):
    _, posts = write_posts(tmp_path, pictures=False)
    table = write_csv(tmp_path / "a.csv", [{**post, "mine": f"[{i % 2}.5, {i % 7}]"} for i, post in enumerate(posts)])
    cli("prepare", "table", table, "--output", tmp_path / "data", "--keep-column", "mine")
    output = train(tmp_path / "data", tmp_path / "run", *GLPN, "--feature_column", "mine", "--epochs", 10)
    results = json_lines(cli("detect", table, "--model", output).out)
    assert [result["label"] for result in results] == ["real", "fake"] * 60
    detect = load(output)
    good, bad = detect([{"text": "zzz", "image": picture(1), "mine": [1.5, 3]}, {"text": "zzz", "mine": [1]}])
    assert "ignores the image" in good["warnings"][0] and "a list of 2 numbers" in bad["error"]
    logits = detect.model(**detect.processor(text="zzz"), node_features=torch.tensor([[1.5, 3]])).logits
    assert logits.softmax(-1)[0, 1].item() == pytest.approx(good["fake_probability"], abs=1e-5)


def test_another_dtype_leaves_the_graph_alone(glpn):
    half, full = load(glpn, dtype=torch.bfloat16), load(glpn)
    assert torch.equal(half.model.graph.vectors, full.model.graph.vectors)
    assert [result["label"] for result in half(POSTS)] == [result["label"] for result in full(POSTS)]


def test_the_other_models_options_are_refused(dataset, cli, tmp_path):
    output = cli("train", *train_arguments(dataset, tmp_path, "--mask_rate", 0.3), code=1)
    assert "--mask_rate is for --model glpn" in output.err
