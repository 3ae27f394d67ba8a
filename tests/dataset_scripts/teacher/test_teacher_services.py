"""Replies in the shapes that real services give, from a stub."""

import math
import sqlite3
from contextlib import closing

import pytest
from helpers import EMBEDDER, noise, picture, write_csv
from stub_server import completion, prompt_of, stub_server

from dataset_scripts.storage import read_dataset
from dataset_scripts.teacher import server
from dataset_scripts.teacher.answers import read_verdict
from dataset_scripts.teacher.journal import open_journal
from dataset_scripts.teacher.questions import Answer

VERDICTS = ["--task", "verdict"]
POSTS = 40


@pytest.fixture
def annotate(hub, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(server, "FIRST_BACKOFF_SECONDS", 0.001)
    picture(1).save(tmp_path / "a.png")
    rows = [{"text": f"{'gory ' * (i < 25)}{noise(i)}", "image": "a.png"} for i in range(POSTS)]
    cli("prepare", "table", write_csv(tmp_path / "a.csv", rows), "--output", tmp_path / "data")

    def run(stub, *more, code=0):
        teacher = ["--teacher", "m", "--base-url", stub.url, "--embedder", EMBEDDER, "--concurrency", 2]
        return cli("annotate", tmp_path / "data", *teacher, *more, code=code)

    return run


def answered(tmp_path, column="pseudo_label"):
    return sum(column in row.columns for row in read_dataset(tmp_path / "data").rows)


def error(status, **fields):
    return status, {}, {"error": fields}


@pytest.mark.parametrize("around", [("", "<|im_end|>"), ("<think>fake or real?</think>", "</s>"), ("", "")])
def test_the_tokens_may_hold_more_than_the_text(around):
    choices = {"fake": math.log(0.6), "real": math.log(0.2)}
    tokens = [(around[0], {}), ("fake", choices), (" 90", {}), (around[1], {})]
    assert read_verdict(Answer("fake 90", tokens)) == (1, pytest.approx(0.75))


def test_a_filtered_post_is_a_refusal_and_is_never_sent_again(annotate, tmp_path):
    def reply(body, number):
        return error(400, code="content_filter") if "gory" in prompt_of(body) else completion("real 80")

    with stub_server(reply) as stub:
        assert "25 pseudo_label left null: refused" in annotate(stub, *VERDICTS).out
        annotate(stub, *VERDICTS)
    assert (len(stub.bodies), answered(tmp_path)) == (POSTS, 15)


def test_questions_that_fail_for_an_unknown_reason_do_not_block_the_next_run(annotate, tmp_path):
    def reply(body, number):
        return error(400, code="1301") if "gory" in prompt_of(body) else completion("real 80")

    with stub_server(reply) as stub:
        annotate(stub, *VERDICTS, code=1)
        assert answered(tmp_path) == 0
        annotate(stub, *VERDICTS, code=1)
    assert answered(tmp_path) == 15


@pytest.mark.parametrize(("status", "message"), [(403, "No logprobs for you"), (400, "Logprobs is not enabled")])
def test_a_model_that_refuses_logprobs_is_asked_without(status, message, annotate, tmp_path):
    with stub_server(
        lambda body, _: error(status, message=message) if "logprobs" in body else completion("fake")
    ) as stub:
        annotate(stub, *VERDICTS)
    assert answered(tmp_path) == POSTS


@pytest.mark.parametrize("task", [VERDICTS, ["--views", "text"]])
@pytest.mark.parametrize("text", [None, "<think>It is fake. But wait, the", "Okay, so. It is fake. But wait, the"])
def test_a_model_that_thinks_past_its_limit_stops_the_run_early(text, task, annotate, tmp_path):
    with stub_server(lambda *_: completion(text, finish_reason="length")) as stub:
        assert "raise --max-tokens" in annotate(stub, *task, code=1).err
    assert len(stub.bodies) < 10 and answered(tmp_path) == answered(tmp_path, "text_reasoning") == 0


def test_a_long_chain_that_is_cut_short_is_kept_if_the_model_does_not_think(annotate, tmp_path):
    def reply(body, number):
        is_trivial = prompt_of(body) == server.TRIVIAL_QUESTION.prompt
        return (
            completion("2", finish_reason="stop") if is_trivial else completion("It names no", finish_reason="length")
        )

    with stub_server(reply) as stub:
        annotate(stub, "--views", "text")
    assert (len(stub.bodies), answered(tmp_path, "text_reasoning")) == (POSTS + 1, POSTS)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (error(429, type="insufficient_quota", message="See your plan"), "out of credit"),
        (error(500, message="image input is not supported - hint: give the mmproj"), "reads no pictures"),
    ],
)
def test_an_error_that_will_not_pass_is_not_retried_and_is_quoted(reply, said, annotate):
    with stub_server(lambda *_: reply) as stub:
        report = annotate(stub, "--views", "cross", code=1).err
    assert len(stub.bodies) <= 2 and said in report and reply[2]["error"]["message"] in report


def test_a_journal_of_format_1_keeps_its_answers_and_leaves_wal(tmp_path):
    path = tmp_path / "journal"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            """PRAGMA journal_mode = WAL; PRAGMA user_version = 1;
            CREATE TABLE answers (key TEXT PRIMARY KEY, answer TEXT NOT NULL);
            INSERT INTO answers VALUES ('k', '{"text": "fake", "tokens": [], "refused": false}')"""
        )
    for file in (path, tmp_path / "new"):
        with open_journal(file) as journal:
            assert journal.connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)
            assert journal.get("k") == (Answer("fake") if file == path else None) and not journal.count_failures("k")
