import json
import shutil

import numpy as np
import pytest
import torch
from datasets import load_dataset
from helpers import ROOT, json_lines, metrics_of, picture, sentence, write_csv
from PIL import Image
from scipy.special import expit
from stub_server import completion, prompt_of, stub_server
from transformers import AutoConfig, AutoModel, pipeline

import fake_news_detection  # noqa: F401
from dataset_scripts.storage import read_dataset
from fake_news_detection.checkpoints import load_model
from fake_news_detection.evaluation.metrics import compute_metrics
from fake_news_detection.evaluation.predictions import HeldOut, raw_margins
from fake_news_detection.stored_features import stored_features
from fake_news_detection.trust.calibration import calibrate
from fake_news_detection.trust.scaling import Targets, fit_platt
from modeling_shared.detector.familiarity import hash_words, unfamiliar_kinds
from modeling_shared.detector.margins import Calibration
from modeling_shared.detector.unsure_rule import NEVER_SURE, choose_rule

FOREIGN = "Полиция окружила здание где находятся заложники сегодня утром"


def feed(count, fake_share, seed):
    """Margins that are calibrated where half the posts are fake."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(count) < fake_share).astype(int)
    return rng.normal(np.where(labels, 1.0, -1.0), 2**0.5), labels


def outcomes(margins, labels):
    return np.stack([margins, labels, np.ones(len(labels))], axis=1)


@pytest.mark.parametrize(("target", "share"), [(0.1, None), (0.05, None), (0.03, 0.08)])
def test_the_rule_meets_its_target_on_new_posts_at_the_stated_share(target, share):
    rule = choose_rule(outcomes(*feed(20_000, 0.5, 0)), target, share)
    margins, labels = feed(20_000, share or 0.5, 1)
    metrics = compute_metrics(labels, expit(margins + rule.shift), rule.is_unsure(margins + rule.shift))
    assert 0.6 * target < metrics["decided_error"] < 1.15 * target and metrics["ece"] < 0.015


def test_a_near_coin_flip_is_never_decided_and_a_useless_model_decides_nothing():
    margins, labels = feed(2000, 0.5, 0)
    assert choose_rule(outcomes(margins, margins > 0), 0.1).unsure_below == 0.75
    assert choose_rule(outcomes(-margins, labels), 0.1).unsure_below == NEVER_SURE


def test_calibration_finds_the_temperature_and_the_bias_but_not_from_a_few_posts():
    margins, labels = feed(8000, 0.5, 0)
    assert fit_platt((margins - 1) * 3, Targets(labels, np.ones(8000)), 0.25) == pytest.approx((3, 1), rel=0.1)
    assert abs(fit_platt(margins[:20] - 1, Targets(labels[:20], np.ones(20)), 0.25)[1]) < 0.3


def test_a_post_must_be_more_familiar_to_be_called_fake():
    distances = {"topic": np.array([0.5, 0.5, 0.7, np.nan])}
    margins = np.array([-1, 1, -1, 1])
    assert unfamiliar_kinds(distances, {"topic": [0.6, 0.4]}, margins) == [[], ["topic"], ["topic"], []]


def test_the_hash_of_a_word_never_changes():
    assert hash_words("@bob #tag Ferry 12 水中").tolist() == hash_words("ferry 水 中").tolist()
    assert hash_words("a").tolist() == [0xE8B7BE43 % 2**20]


@pytest.mark.parametrize("trained", ["compact", "glpn"])
def test_another_language_or_kind_of_picture_is_unsure(trained, request, dataset):
    detect = pipeline("fake-news-detection", model=str(request.getfixturevalue(trained)))
    detect.model.config.unsure_below = 0.5
    usual = detect(load_dataset(str(dataset), split="validation"))
    assert not any(result["unsure"] for result in usual if result["label"] == "real")
    foreign, odd = detect([FOREIGN, {"image": Image.new("RGB", (40, 40), "lime")}])
    assert foreign["unsure"] and "words" in foreign["unfamiliar"]
    assert odd["unsure"] and odd["unfamiliar"] == ["picture"]


def test_the_share_of_fakes_shifts_the_odds_and_the_target_moves_unsure(compact, tmp_path, cli):
    detect = pipeline("fake-news-detection", model=str(compact))
    text = sentence(1, True)
    rare, common = (detect(text, fake_share=share)["fake_probability"] for share in (0.1, 0.5))
    assert detect(text, fake_share=detect.model.config.calibrated_share) == detect(text)
    assert rare == pytest.approx(expit(np.log(common / (1 - common)) - np.log(9)))
    assert not detect(text, target_error=0.4)["unsure"] and detect(text, target_error=0.001)["unsure"]
    table = write_csv(tmp_path / "posts.csv", [{"text": text}])
    (result,) = json_lines(cli("detect", table, "--model", compact, "--fake-share", "10%").out)
    assert result["fake_probability"] == pytest.approx(rare)
    with pytest.raises(ValueError, match="between 0 and 1"):
        pipeline("fake-news-detection", model=str(compact), fake_share=5)


@pytest.mark.parametrize("old", [False, True])
def test_recalibrating_follows_the_desks_labels(old, compact, tmp_path, cli):
    model = tmp_path / "old" if old else compact
    shutil.unpack_archive(ROOT / "tests" / "formats" / "checkpoint-1-llm-mrd.zip", tmp_path / "old")
    # On this desk, most posts that sound fake are real.
    rows = [{"text": sentence(i, i % 2), "label": "fake" if i % 8 == 1 else "real"} for i in range(1000, 1160)]
    cli("calibrate", write_csv(tmp_path / "own.csv", rows), "--model", model, "--output", tmp_path / "own")
    results = pipeline("fake-news-detection", model=str(tmp_path / "own"), target_error=0.2)([r["text"] for r in rows])
    assert np.mean([result["fake_probability"] for result in results]) == pytest.approx(1 / 8, abs=0.02)
    scores = metrics_of(tmp_path / "own")
    assert scores["calibration"]["ece"] < scores["before_calibration"]["ece"]
    assert json.loads((tmp_path / "own" / "config.json").read_text())["format_version"] == 4
    if not old:  # None of these posts has a picture, and one would not be enough.
        picture(1).save(tmp_path / "a.png")
        with_one_picture = [{**row, "image": ""} for row in rows]
        with_one_picture[0]["image"] = "a.png"
        table = write_csv(tmp_path / "own.csv", with_one_picture)
        cli("calibrate", table, "--model", model, "--output", tmp_path / "own")
        before = AutoConfig.from_pretrained(model).unfamiliar_above
        after = AutoConfig.from_pretrained(tmp_path / "own").unfamiliar_above
        assert before["picture"] == after["picture"] and before["words"] != after["words"]
    few = write_csv(tmp_path / "few.csv", rows[:9])
    assert "needs 5" in cli("calibrate", few, "--model", model, "--output", tmp_path / "few", code=1).err


def test_a_view_says_how_far_its_correction_moved_it(compact):
    model = AutoModel.from_pretrained(compact)
    post = {"text": sentence(1, True), "image": picture(1, True)}
    output = model(**model.processor(post["text"], post["image"]))
    views = pipeline("fake-news-detection", model=str(compact))(post)["views"].values()
    moved = (output.correction_norms / output.view_norms)[0].tolist()
    assert [view["moved"] for view in views] == pytest.approx(moved, abs=1e-4) and min(moved) > 0
    assert all(view["corrected_probability"] > 0.5 for view in views)


def test_only_unsure_posts_go_to_the_teacher_and_its_words_change_nothing(compact, tmp_path, cli):
    texts = [sentence(1, True), FOREIGN, "", FOREIGN, f"{FOREIGN} отказ"]
    table = write_csv(tmp_path / "a.csv", [{"id": i, "text": text} for i, text in enumerate(texts)])
    arguments = ["detect", table, "--model", compact, "--target-error", 0.4]

    def reply(body, number):
        return completion("" if "отказ" in prompt_of(body) else "It gives no source for the claim.")

    with stub_server(reply) as server:
        results = json_lines(cli(*arguments, "--teacher", "big", "--base-url", server.url).out)
    assert len(server.bodies) == 2 and all(FOREIGN in prompt_of(body) for body in server.bodies)
    said = {"model": "big", "reasoning": "It gives no source for the claim.", "weighed": False}
    assert [result.pop("llm", None) for result in results] == [None, said, None, said, None]
    assert "the teacher gave no reasoning" in results[-1]["warnings"].pop()
    assert results == json_lines(cli(*arguments).out)


def test_validation_with_one_label_makes_nothing_sure():
    all_real = np.tile([-5.0, 0, 1], (200, 1))
    assert choose_rule(all_real, 0.1).unsure_below == NEVER_SURE


def test_raw_margins_do_not_depend_on_the_calibration_and_fitting_one_changes_nothing(compact, dataset):
    corpus = read_dataset(dataset)
    store, rows = stored_features(load_model(str(compact)), corpus.split("test"), "test")
    before = raw_margins(store, rows)
    settings = store.model.config.to_dict()
    calibrated = calibrate([HeldOut(store, rows)], Calibration(wording_share=0.123))
    assert store.model.config.to_dict() == settings
    calibrated.store_in(store.model)
    assert store.model.config.calibration == calibrated.calibration
    torch.testing.assert_close(raw_margins(store, rows), before, rtol=0, atol=0, equal_nan=True)
