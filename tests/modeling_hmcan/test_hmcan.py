import json

import pytest
import torch
from datasets import load_dataset
from helpers import GLPN, metrics_of, picture, python_elsewhere, sentence, train, train_arguments
from transformers import AutoModel, pipeline

from benchmarks.paper_path import score_as_the_papers
from modeling_shared.posts.post import Post

HMCAN = ["--model", "hmcan", "--text_encoder", "tiny/deep-bert", "--image_encoder", "tiny/resnet", "--hidden_size", 24]
POSTS = [{"text": sentence(1, True), "image": picture(1, True)}, {"text": sentence(2)}, {"image": picture(3)}]


@pytest.fixture(scope="module")
def hmcan(dataset, tmp_path_factory):
    return train(dataset, tmp_path_factory.mktemp("run") / "hmcan", *HMCAN, "--epochs", 6)


def test_it_learns_and_a_post_scores_the_same_in_any_batch(hmcan, dataset):
    detect = pipeline("fake-news-detection", model=str(hmcan))
    results = detect(load_dataset(str(dataset), split="test"))
    assert metrics_of(hmcan)["test"]["accuracy"] >= 0.9 and not any("error" in result for result in results)
    together = [result["fake_probability"] for result in detect(POSTS)]
    assert together == pytest.approx([detect(post)["fake_probability"] for post in POSTS], abs=1e-5)
    assert "HMCAN" in (hmcan / "README.md").read_text()


def test_the_fast_path_is_the_plain_one(hmcan):
    detect = pipeline("fake-news-detection", model=str(hmcan))
    (plain,) = score_as_the_papers(detect.model, [Post.of(**POSTS[0])])
    assert detect(POSTS[0])["fake_probability"] == pytest.approx(plain, abs=1e-4)


@torch.no_grad()
def test_it_follows_its_equations_from_the_encoders_own_outputs(hmcan):
    model = AutoModel.from_pretrained(hmcan)
    inputs = model.processor(POSTS[0]["text"], POSTS[0]["image"])
    layers = model.encoders["text"](inputs["input_ids"], output_hidden_states=True).hidden_states
    feature_map = model.encoders["image"](inputs["pixel_values"]).last_hidden_state

    def project(view, values):
        return model.norm(model.project[view](values))

    def contextual(transformer, first, second):
        within = transformer.within(first, first, torch.ones(first.shape[:2], dtype=bool))
        across = transformer.across(second, within, torch.ones(first.shape[:2], dtype=bool))
        return torch.cat([within.mean(1), across.mean(1)], dim=1)

    groups = model.standardize["text"](torch.cat([layers[i] + layers[i + 1] for i in (1, 3, 5)], dim=-1)).chunk(3, -1)
    regions = project("image", model.standardize["image"](feature_map.permute(0, 2, 3, 1).flatten(1, 2)))
    contexts = [
        0.7 * contextual(model.text_first, text, regions) + 0.3 * contextual(model.image_first, regions, text)
        for text in (project("text", group) for group in groups)
    ]
    expected = model.hidden(torch.cat(contexts, dim=1))
    torch.testing.assert_close(model(**inputs).pooler_output, expected, atol=1e-4, rtol=0)


def test_glpn_takes_its_features_and_both_run_on_their_own_code(hmcan, dataset, tmp_path):
    graph = train(dataset, tmp_path / "glpn", *GLPN, "--feature_model", hmcan, "--epochs", 6)
    assert metrics_of(graph)["test"]["accuracy"] >= 0.85
    expected = []
    for name, folder in {"a": hmcan, "b": graph}.items():
        detect = pipeline("fake-news-detection", model=str(folder))
        detect.save_pretrained(tmp_path / name, embed_encoders=True)
        expected.append(detect(sentence(2))["fake_probability"])
    code = f"""from transformers import pipeline
models = [pipeline("fake-news-detection", model=name, trust_remote_code=True) for name in "ab"]
print([detect({sentence(2)!r})["fake_probability"] for detect in models])"""
    run = python_elsewhere(tmp_path, "http://127.0.0.1:9", "-c", code, offline=True)
    assert json.loads(run.stdout or "null") == pytest.approx(expected, abs=1e-4), run.stderr


def test_its_rows_are_in_the_experiments(dataset, tmp_path, cli):
    arguments = train_arguments(dataset, tmp_path, *HMCAN[2:], "--epochs", 1, "--similarity_threshold", 0.999)
    table = cli("experiments", *arguments, "--tables", "hmcan", "--seeds", 0).out
    assert all(f"| {line} | " in table for line in ("HMCAN", "FCN-LP (HMCAN)", "GLPN (HMCAN)"))
