"""A teacher's verdicts: weighed beside the model, asked for within a budget, and standing in for labels."""

import json
import random

import numpy as np
import pytest
from helpers import COMPACT, GLPN, fake_news, json_lines, metrics_of, noise, sentence, train, train_arguments, write_csv
from stub_server import completion, prompt_of, stub_server
from transformers import AutoConfig, pipeline

from dataset_scripts.corpus import Row
from dataset_scripts.storage import read_dataset
from fake_news_detection.training.rows.stand_in import guessed_rows
from fake_news_detection.trust.verdicts import learn_verdicts
from modeling_shared.detector.verdicts import VerdictWeights

NAMES = ("real", "fake")


def post(number):
    """The words tell the label of two posts in three."""
    label = number % 2
    return {
        "id": str(number),
        "text": noise(number, 4) if number % 3 == 0 else sentence(number, label),
        "label": NAMES[label],
    }


def annotated(folder, posts, verdicts, teacher="big"):
    assert fake_news("prepare", "table", write_csv(folder / "posts.csv", posts), "--output", folder / "data") == 0
    answers = write_csv(folder / "answers.csv", [{"id": id, "said": said} for id, said in verdicts.items()])
    imported = ["--from-file", answers, "--column", "pseudo_label=said", "--teacher", teacher]
    assert fake_news("annotate", folder / "data", *imported) == 0
    return folder / "data"


@pytest.fixture(scope="module")
def judged(hub, tmp_path_factory):
    """The teacher is right 19 times in 20."""
    posts = [post(number) for number in range(400)]
    verdicts = {str(number): NAMES[(number + (number % 20 == 7)) % 2] for number in range(400)}
    return annotated(tmp_path_factory.mktemp("judged"), posts, verdicts)


@pytest.fixture(scope="module")
def weighing(judged):
    return train(judged, judged.parent / "run", *COMPACT)


def test_the_weights_follow_their_equation():
    weights = VerdictWeights(reliability=1.5, confidence_weight=0.5, usual_logit=1.0, own_weight=0.8, bias=0.1)
    verdicts = np.array([[1, -1], [0, 0.9], [-1, -1]])
    expected = [0.8 + 1.5 + 0.1, 0.8 - (1.5 + 0.5 * (np.log(9) - 1)) + 0.1, 1]
    assert weights.weigh(np.ones(3), verdicts) == pytest.approx(expected)


def test_a_confidence_counts_as_far_as_it_told_and_a_guessing_teacher_for_nothing():
    rng = random.Random(0)
    rows = []
    for number in range(600):
        is_sure = number % 4 < 2
        verdict = number % 2 if is_sure else rng.randrange(2)
        columns = {"pseudo_label": verdict, "pseudo_confidence": 0.99 if is_sure else 0.6}
        rows.append(Row("", noise(number), label=number % 2, columns=columns))
    sure, doubtful = learn_verdicts(rows).evidence(np.array([[1, 0.99], [1, 0.6]]))
    assert sure > 3 and abs(doubtful) < 0.3
    assert abs(learn_verdicts([row for row in rows if row.columns["pseudo_confidence"] < 0.9]).reliability) < 0.3


@pytest.mark.parametrize("model", [[], GLPN])
def test_verdicts_help_and_a_post_without_one_scores_as_if_none_was_learned(model, judged, tmp_path, cli):
    run = train(judged, tmp_path / "run", *COMPACT, *model)
    metrics = metrics_of(run)
    assert metrics["with_verdicts"]["test"]["accuracy"] > metrics["test"]["accuracy"] + 0.05
    evaluated = json.loads(cli("evaluate", judged, "--model", run, "--use-verdicts", "--json").out)
    assert json.dumps(metrics["with_verdicts"]["test"]["accuracy"]) in json.dumps(evaluated)
    without = train(judged, tmp_path / "without", *COMPACT, *model, "--use_verdicts", "false")
    text = noise(999, 4)
    detect = pipeline("fake-news-detection", model=str(run), use_verdicts=True)
    alone, real, fake = detect([{"text": text, "pseudo_label": verdict} for verdict in (None, "real", 1)])
    assert alone["fake_probability"] == pytest.approx(
        pipeline("fake-news-detection", model=str(without))(text)["fake_probability"], abs=1e-5
    )
    assert (real["label"], fake["label"], "llm" in alone) == ("real", "fake", False)
    assert fake["llm"] == {
        "model": "big",
        "verdict": "fake",
        "confidence": None,
        "weighed": True,
        "fake_probability_without": pytest.approx(alone["fake_probability"], abs=1e-5),
    }
    assert "llm" not in detect({"text": text, "pseudo_label": "fake"}, use_verdicts=False)
    with pytest.raises(ValueError, match="has not learned to weigh"):
        pipeline("fake-news-detection", model=str(without), use_verdicts=True)


def test_detect_asks_about_the_least_sure_within_its_budget_and_weighs_the_answers(weighing, tmp_path, cli):
    posts = [post(number) for number in range(1000, 1030)]
    table = write_csv(tmp_path / "a.csv", [*posts, {**posts[2], "id": "copy"}])
    before = json_lines(cli("detect", table, "--model", weighing).out)

    def reply(body, number):
        return completion(next(one["label"] for one in posts if one["text"] in prompt_of(body)))

    with stub_server(reply) as server:
        asking = ["detect", table, "--model", weighing, "--base-url", server.url, "--max-requests", 10, "--teacher"]
        after = json_lines(cli(*asking, "BIG").out)
        assert len(server.bodies) == 10
        others = json_lines(cli(*asking, "another").out)
    asked = {result["id"] for result in after if "llm" in result}
    assert asked == {result["id"] for result in sorted(before, key=lambda result: result["score"])[: len(asked)]}
    assert all(
        new["label"] == new["input_label"] if "llm" in new else new == old
        for old, new in zip(before, after, strict=True)
    )
    assert [one["fake_probability"] for one in others] == [one["fake_probability"] for one in before]


def test_a_stopped_detect_does_not_pay_for_its_answers_again(weighing, tmp_path, cli):
    table = write_csv(tmp_path / "a.csv", [post(number) for number in range(1002, 1020, 3)])
    output = tmp_path / "out" / "results.jsonl"
    no_credit = (429, {}, {"error": {"code": "insufficient_quota"}})
    with stub_server(lambda body, number: no_credit if number == 2 else completion("fake")) as server:
        arguments = ["--model", weighing, "--teacher", "big", "--base-url", server.url, "--concurrency", 1]
        assert "out of credit" in cli("detect", table, *arguments, "--output", output, code=1).err
        cli("detect", table, *arguments, "--output", output)
    prompts = [prompt_of(body) for body in server.bodies]
    assert len(prompts) == len(set(prompts)) + 1 > 3 and list(output.parent.iterdir()) == [output]


def test_only_the_learned_teachers_verdicts_are_weighed(weighing, tmp_path, cli):
    posts = [post(number) for number in range(500, 560)]
    data = annotated(tmp_path, posts, {one["id"]: one["label"] for one in posts}, teacher="small")
    assert "another model's" in cli("evaluate", data, "--model", weighing, "--use-verdicts", code=1).err
    assert "needs a column" in cli("detect", tmp_path / "posts.csv", "--model", weighing, "--use-verdicts", code=1).err
    cli("calibrate", tmp_path / "posts.csv", "--model", weighing, "--output", tmp_path / "own")
    detect = pipeline("fake-news-detection", model=str(tmp_path / "own"), use_verdicts=True, target_error=0.3)
    assert detect({"text": sentence(1, True), "pseudo_label": "fake"})["unsure"]  # No verdict was checked on this feed.


@pytest.mark.parametrize("model", [[], GLPN])
def test_a_student_of_verdicts_alone_ranks_posts_and_is_sure_only_after_calibrating(model, hub, tmp_path, cli):
    posts = [{"id": number, "text": sentence(number, number % 2)} for number in range(80)]
    data = annotated(tmp_path, posts, {number: NAMES[number % 2] for number in range(80)})
    said = cli("train", *train_arguments(data, tmp_path / "run", *COMPACT, *model, "--hold_out", "auto")).err
    assert "marks every post unsure" in said and metrics_of(tmp_path / "run")["training"]["labelled_by_teacher"] == 80
    assert AutoConfig.from_pretrained(tmp_path / "run").verdicts is None
    texts = [sentence(number, number % 2) for number in range(200, 260)]
    results = pipeline("fake-news-detection", model=str(tmp_path / "run"), target_error=0.4)(texts)
    assert [result["label"] for result in results] == [*NAMES] * 30 and all(result["unsure"] for result in results)
    marks = write_csv(tmp_path / "marks.csv", [{"text": text, "label": NAMES[i % 2]} for i, text in enumerate(texts)])
    cli("calibrate", marks, "--model", tmp_path / "run", "--output", tmp_path / "own")
    results = pipeline("fake-news-detection", model=str(tmp_path / "own"))(texts)
    assert np.mean([result["unsure"] for result in results]) < 0.3


def test_people_outweigh_a_teacher_who_contradicts_them_and_alone_validate(hub, tmp_path):
    posts = [
        {"id": number, "text": sentence(number, number % 2), "label": NAMES[number % 2] if number < 60 else ""}
        for number in range(180)
    ]
    data = annotated(tmp_path, posts, {number: NAMES[1 - number % 2] for number in range(180)})
    metrics = metrics_of(train(data, tmp_path / "run", *COMPACT, "--hold_out", "auto", "--epochs", 8))
    people = sum(row.label >= 0 and row.split != "test" for row in read_dataset(data).rows)
    assert (metrics["training"]["labelled_by_teacher"], metrics["validation"]["n"]) == (120, people)
    assert metrics["test"]["auc"] > 0.8


def test_the_teacher_does_not_label_a_copy_of_what_a_person_has():
    marked = Row("a", noise(1), label=0)
    judged = [Row(str(i), f"RT @b: {noise(i)}", columns={"pseudo_label": 1}) for i in (1, 2, 3)]
    assert [(row.id, row.label) for row in guessed_rows(judged, [marked], [])] == [("2", 1), ("3", 1)]
    assert not guessed_rows(judged[:1], [marked], [])


def test_a_few_marks_in_another_table_replace_their_verdicts_and_make_nothing_sure(hub, tmp_path):
    posts = [{"id": number, "text": sentence(number, number % 2)} for number in range(80)]
    data = annotated(tmp_path, posts, {number: NAMES[number % 2] for number in range(80)})
    marks = write_csv(tmp_path / "marks.csv", [{**one, "label": NAMES[one["id"] % 2]} for one in posts[:14]])
    run = train(data, tmp_path / "run", *COMPACT, "--hold_out", "auto", "--dataset", data, marks)
    record = metrics_of(run)["training"]
    assert (record["n"], record["labelled_by_teacher"]) == (80, 66) and AutoConfig.from_pretrained(run).unsure_below > 1
