"""Validation on what is new to the model, and training straight from a desk's marks."""

import json
import random

import pytest
from helpers import COMPACT, GLPN, json_lines, metrics_of, noise, picture, sentence, train, train_arguments, write_csv
from transformers import pipeline

from dataset_scripts.corpus import Row
from dataset_scripts.storage import read_dataset
from fake_news_detection.training.rows import folds
from fake_news_detection.trust.seen_posts import sample_digests, was_trained_on
from fake_news_detection.trust.statement import trust_statement
from modeling_shared.detector import reasons
from modeling_shared.detector.unsure_rule import NEVER_SURE

AUTO = [*COMPACT, "--hold_out", "auto"]


def label_name(is_fake):
    return "fake" if is_fake else "real"


def plan(rows, hold_out="auto"):
    return folds.plan_folds({"train": rows, "validation": []}, hold_out, None, seed=0)


@pytest.fixture
def every_post_a_topic(monkeypatch):
    monkeypatch.setattr(folds, "cluster_topics", lambda store, rows, groups, seed: groups)


def test_no_event_or_copy_is_on_both_sides_of_a_fold_and_the_last_model_learns_from_all():
    rows = [Row(str(i), noise(i), label=i % 2, event=f"e{i % 11}") for i in range(220)]
    rows.append(Row("repost", f"RT @a: {noise(0)}", label=0, event="e1"))
    copies = {"0", "repost"}
    found = plan(rows)
    assert (found.hold_out, len(found.folds), found.folds[-1]) == ("events", 6, (rows, []))
    for trained, held_out in found.folds[:-1]:
        assert not {row.event for row in trained} & {row.event for row in held_out}
        assert not (copies & {row.id for row in trained} and copies & {row.id for row in held_out})


def test_dates_are_held_out_from_the_latest_and_only_until_there_are_enough(monkeypatch):
    monkeypatch.setattr(folds, "ENOUGH_POSTS", 30)
    rows = [Row(str(i), noise(i), label=i % 2, columns={"time": f"{1900 + i}-01-01"}) for i in range(100)]
    found = plan(rows)
    held_out = [sorted(int(row.id) for row in fold.held_out) for fold in found.folds]
    assert (found.hold_out, held_out) == ("dates", [list(range(80, 100)), list(range(60, 80)), []])


def test_dates_that_tell_the_label_and_a_few_events_give_way_to_topics(every_post_a_topic):
    rows = [
        Row(str(i), noise(i), label=i // 50, event=f"e{i % 3}", columns={"time": f"{1900 + i}-01-01"})
        for i in range(100)
    ]
    assert plan(rows).hold_out == "topics" and plan(rows, "events").hold_out == "events"
    with pytest.raises(ValueError, match="enough dates"):
        plan(rows, "dates")


def test_a_huge_event_is_cut_and_a_huge_dataset_trains_one_model(every_post_a_topic, monkeypatch):
    rows = [Row(str(i), noise(i), label=i % 2, event=f"e{i % 9}" if i < 90 else "storm") for i in range(300)]
    assert all(len(fold.held_out) == pytest.approx(60, abs=10) for fold in plan(rows).folds[:-1])
    monkeypatch.setattr(folds, "MOST_POSTS_A_FOLD", 10)
    monkeypatch.setattr(folds, "ENOUGH_POSTS", 5)
    (only,) = plan(rows, "topics").folds
    assert len(only.held_out) < 30


def test_a_huge_dataset_trains_one_model_even_with_a_large_event_and_many_small_ones(monkeypatch):
    rows = [Row(str(i), noise(i), label=i % 2, event=f"e{i // 2}" if i < 800 else "storm") for i in range(1000)]
    monkeypatch.setattr(folds, "MOST_POSTS_A_FOLD", 10)
    monkeypatch.setattr(folds, "ENOUGH_POSTS", 30)
    (only,) = plan(rows).folds
    assert 30 <= len(only.held_out) <= 50 and len(only.train) + len(only.held_out) == 1000


@pytest.mark.parametrize("column", ["event", "nothing"])
def test_a_model_that_only_knows_the_stories_is_not_sure_of_new_ones(column, hub, tmp_path):
    """Each story has its own words and a label by chance. A random validation split calls that model perfect."""
    rng = random.Random(0)
    rows = []
    for story in range(12):
        words = [letter * 5 for letter in "abcdefghijklmnopqrstuvwx"[2 * story : 2 * story + 2]]
        for _ in range(20):
            text = " ".join([*rng.choices(words, k=8), noise(rng.random(), 2)])
            rows.append({"text": text, "label": label_name(story % 2), column: story})
    table = write_csv(tmp_path / "stories.csv", rows)
    flattered = metrics_of(train(table, tmp_path / "split", *COMPACT))
    honest = metrics_of(train(table, tmp_path / "auto", *AUTO))
    assert flattered["validation"]["accuracy"] > 0.95 and honest["validation"]["accuracy"] < 0.8
    assert honest["validation"]["decided_share"] < 0.5 and honest["training"]["n"] == len(rows)
    result = pipeline("fake-news-detection", model=str(tmp_path / "auto"))("yyyyy zzzzz yyyyy")
    assert result["unsure"] and (column != "event" or result["unsure_reason"] == reasons.NEVER_RIGHT_ENOUGH)


@pytest.mark.parametrize("model", [[], GLPN])
def test_a_memory_is_a_dataset_and_the_run_says_what_to_trust(model, hub, tmp_path, cli):
    marks = [{"text": sentence(i, i % 2), "label": label_name(i % 2), "rating": ""} for i in range(48)]
    table = write_csv(tmp_path / "marks.csv", [*marks, {"text": noise(1), "label": "", "rating": "Mixture"}])
    cli("memory", "add", table, "--memory", tmp_path / "desk")
    said = cli("train", *train_arguments(tmp_path / "desk", tmp_path / "run", *AUTO, *model)).err
    record = metrics_of(tmp_path / "run")["training"]
    assert (record["n"], record["hold_out"], record["folds"]) == (48, "topics", 5)
    assert "1 rows are rated neither" in said and said.endswith(f"{record['trust']}\n") and "can decide" in said
    assert record["trust"] in (tmp_path / "run" / "README.md").read_text()
    again = cli("calibrate", table, "--model", tmp_path / "run", "--output", tmp_path / "again", code=1)
    assert "was trained on these posts" in again.err


def test_a_validation_split_that_someone_chose_is_kept_and_one_that_we_drew_is_learned(hub, tmp_path, cli):
    for name, splits in {"own": ["train", "train", "validation", "test"], "drawn": ["train"] * 3 + ["test"]}.items():
        rows = [
            {
                "text": sentence(i, i % 2),
                "label": label_name(i % 2),
                "split": splits[i // 2 % 4],
                "date": f"{1950 + i}-01-02",
            }
            for i in range(64)
        ]
        cli("prepare", "table", write_csv(tmp_path / f"{name}.csv", rows), "--output", tmp_path / name)
        train(tmp_path / name, tmp_path / f"{name}-run", *AUTO)
    records = [metrics_of(tmp_path / f"{name}-run")["training"] for name in ("own", "drawn")]
    assert [(record["hold_out"], record["n"]) for record in records] == [("split", 32), ("dates", 48)]
    assert read_dataset(tmp_path / "drawn").rows[0].columns["time"].endswith("-01-02T00:00:00+00:00")
    evaluate = ["evaluate", tmp_path / "drawn", "--model", tmp_path / "drawn-run", "--json", "--split"]
    assert "trained on these posts" in cli(*evaluate, "validation").err
    scores = cli(*evaluate, "test")
    assert "trained on" not in scores.err and json.loads(scores.out)


def test_a_few_lucky_datasets_make_nothing_sure_and_an_unseen_kind_of_input_is_unfamiliar(dataset, tmp_path):
    texts = [{"text": sentence(i, i % 2), "label": label_name(i % 2)} for i in range(500, 560)]
    table = write_csv(tmp_path / "texts.csv", texts)
    run = train(dataset, tmp_path / "run", *COMPACT, "--hold_out", "datasets", "--dataset", dataset, table)
    config = json.loads((run / "config.json").read_text())
    assert config["unsure_below"] == NEVER_SURE and config["unfamiliar_above"]["picture"] == [-1, -1]
    assert metrics_of(run)["datasets"]["texts.csv"]["validation"]["accuracy"] > 0.9


def test_results_and_the_terminal_say_why_a_post_is_unsure(compact, tmp_path, cli):
    texts = [sentence(1, True), "Полиция окружила здание где находятся заложники сегодня утром"]
    said = cli(
        "detect",
        write_csv(tmp_path / "a.csv", [{"text": text} for text in texts]),
        "--model",
        compact,
        "--target-error",
        0.4,
    )
    usual, foreign = json_lines(said.out)
    assert (usual["unsure"], usual["unsure_reason"], usual["warnings"]) == (False, None, [])
    assert (
        foreign["unsure_reason"].startswith(reasons.UNFAMILIAR["words"])
        and "fake-news train" in foreign["unsure_reason"]
    )
    assert f"Unsure of 1 of 2 rows: {foreign['unsure_reason']}" in said.err and "no image" not in said.err


@pytest.mark.parametrize(
    ("auc", "decided", "expected"),
    [(0.9, 0.6, "decide about 60%"), (0.7, 0, "can order a queue"), (0.5, 0, "cannot yet")],
)
def test_the_statement_follows_the_scores(auc, decided, expected):
    scores = {"n": 40, "auc": auc, "decided_share": decided, "decided_error": 0.05 if decided else None}
    assert expected in trust_statement(scores, "topics", 0.5)


def test_datasets_that_overlap_are_held_out_together():
    ranges = {"a": range(40), "b": range(35, 75), "c": range(100, 140)}
    rows = [Row("", noise(i), label=i % 2, dataset=name) for name, numbers in ranges.items() for i in numbers]
    assert [{row.dataset for row in fold.held_out} for fold in plan(rows, "datasets").folds] == [
        {"a", "b"},
        {"c"},
        set(),
    ]


def test_a_large_dataset_still_holds_out_enough_events(monkeypatch):
    monkeypatch.setattr(folds, "ENOUGH_POSTS", 10)
    assert plan([Row("", noise(i), label=i // 20 % 2, event=str(i % 20)) for i in range(200)]).count_events() == 8


def test_glpn_trains_where_one_fold_has_the_only_picture(hub, tmp_path):
    picture(1).save(tmp_path / "a.png")
    rows = [{"text": sentence(i, i % 2), "label": label_name(i % 2), "image": "" if i else "a.png"} for i in range(40)]
    run = train(write_csv(tmp_path / "a.csv", rows), tmp_path / "run", *AUTO, *GLPN)
    assert metrics_of(run)["validation"]["auc"] > 0.9


@pytest.mark.parametrize(("first", "hold_out", "is_ever_sure"), [("split", "split", True), ("auto", "topics", False)])
def test_a_model_is_not_validated_on_what_its_feature_model_learned(first, hold_out, is_ever_sure, dataset, tmp_path):
    student = train(dataset, tmp_path / "student", *COMPACT, "--hold_out", first)
    graph = train(dataset, tmp_path / "graph", *AUTO, *GLPN, "--feature_model", student)
    metrics = metrics_of(graph)
    result = pipeline("fake-news-detection", model=str(graph), target_error=0.45)(sentence(1, True))
    assert (metrics["training"]["hold_out"], result["unsure_reason"] != reasons.NEVER_RIGHT_ENOUGH) == (
        hold_out,
        is_ever_sure,
    )
    assert ("had learned its validation posts" in metrics["training"]["trust"]) != is_ever_sure


def test_a_small_table_from_a_large_run_is_known_to_have_been_seen(tmp_path):
    rows = [Row(str(n), noise(n, 3), label=n % 2) for n in range(8000)]
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "metrics.json").write_text(json.dumps({"training": {"sample": sample_digests(rows[:7000])}}))
    retyped = [Row(row.id, f"{row.text.upper()}.", label=row.label) for row in rows[:200]]
    assert was_trained_on(str(tmp_path), retyped) and not was_trained_on(str(tmp_path), rows[7000:])
