import base64
import json
import math
import subprocess
import sys
import threading
import time
from email.utils import formatdate

import pytest
from helpers import EMBEDDER, noise, picture, write_csv
from PIL import Image
from stub_server import completion, prompt_of, stub_server

from dataset_scripts.storage import read_dataset
from dataset_scripts.teacher import server
from dataset_scripts.teacher.chat_client import ChatClient
from dataset_scripts.teacher.chat_protocol import retry_after
from dataset_scripts.teacher.credentials import api_key_for

VERDICTS = ["--task", "verdict"]


@pytest.fixture(autouse=True)
def quick_backoff(monkeypatch):
    monkeypatch.setattr(server, "FIRST_BACKOFF_SECONDS", 0.001)


@pytest.fixture
def data(hub, cli, tmp_path):
    """Ten training posts, of which six share two pictures, and two test posts."""
    exif = Image.Exif()
    exif[270] = "TELLTALE"
    for number in range(2):
        picture(number).save(tmp_path / f"TELLTALE{number}.jpg", exif=exif, comment="TELLTALE")
    rows = [
        {
            "id": f"TELLTALE{i}",
            "text": f"{noise(i)} http://t.co/TELLTALE",
            "image": f"TELLTALE{i % 2}.jpg" if i < 6 else "",
            "label": ("real", "fake")[i % 2],
            "event": "TELLTALE",
            "split": "train" if i < 10 else "test",
        }
        for i in range(12)
    ]
    cli("prepare", "table", write_csv(tmp_path / "a.csv", rows), "--output", tmp_path / "data", "--validation-size", 0)
    return tmp_path / "data"


@pytest.fixture
def annotate(cli, data):
    def run(stub, *more, code=0):
        return cli("annotate", data, "--teacher", "m", "--base-url", stub.url, "--embedder", EMBEDDER, *more, code=code)

    return run


def column(data, name):
    return [row.columns.get(name) for row in sorted(read_dataset(data).rows, key=lambda row: int(row.id[8:]))]


def test_chains_are_made_for_training_rows_and_once_a_picture(annotate, data):
    with stub_server() as stub:
        assert "18 requests to send" in annotate(stub, "--dry-run").out and not stub.bodies
        assert "18 questions answered now" in annotate(stub).out
    filled = [
        sum(chain is not None for chain in column(data, f"{view}_reasoning_embedding"))
        for view in ("text", "image", "cross")
    ]
    assert filled == [10, 6, 6] and len(stub.bodies) == 10 + 2 + 6
    images = column(data, "image_reasoning")
    assert images[:6] == images[:2] * 3 and images[0] != images[1]
    assert "helping a fact-checker" in (data / "README.md").read_text()


def test_each_answer_lands_on_its_own_row(annotate, data):
    def echo_out_of_order(body, number):
        time.sleep(0.01 * (number % 3))
        return completion(prompt_of(body))

    with stub_server(echo_out_of_order) as stub:
        annotate(stub, "--views", "text")
    assert all(noise(i) in chain for i, chain in enumerate(column(data, "text_reasoning")[:10]))


def test_no_label_id_file_name_or_token_is_sent(annotate, monkeypatch):
    for name in ("HF_TOKEN", "OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "TELLTALE")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: TELLTALE\nauthorization: Bearer TELLTALE")
    with stub_server() as stub:
        annotate(stub)
        annotate(stub, *VERDICTS, "--with-images")
    assert "TELLTALE" not in json.dumps(stub.bodies) + "".join(map(str, stub.headers))
    contents = [body["messages"][0]["content"] for body in stub.bodies]
    urls = [content[0]["image_url"]["url"] for content in contents if isinstance(content, list)]
    assert len(urls) == 14 and not any(b"TELLTALE" in base64.b64decode(url.partition(",")[2]) for url in urls)
    # Real and fake posts are asked about in the same words.
    prompts = [prompt_of(body) for body in stub.bodies]
    templates = {prompt.replace(noise(i), "") for i in range(12) for prompt in prompts if noise(i) in prompt}
    assert len(templates) == 3


def test_keys_go_only_to_their_own_servers(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hub")
    monkeypatch.setenv("OPENAI_API_KEY", "openai")
    urls = [
        "https://router.huggingface.co/v1",
        "https://api.openai.com/v1",
        "http://router.huggingface.co",
        "https://router.huggingface.co.example",
    ]
    assert list(map(api_key_for, urls)) == ["hub", "openai", None, None]
    monkeypatch.setenv("TEACHER_API_KEY", "mine")
    assert api_key_for(urls[3]) == "mine"
    monkeypatch.setenv("TEACHER_API_KEY", "hub")
    with pytest.raises(ValueError, match="no other server"):
        api_key_for(urls[3])


def test_answers_are_reused_only_for_the_same_model_and_prompt(annotate, data, tmp_path):
    (tmp_path / "own.toml").write_text('text = "Mine: {post}"')
    changes = [
        [],
        [],
        ["--teacher", "n"],
        ["--prompts", tmp_path / "own.toml"],
        ["--simple-prompt"],
        ["--language", "zh"],
        [],
    ]
    asked, chains = [], []
    with stub_server() as stub:
        for change in changes:
            annotate(stub, "--views", "text", *change)
            asked.append(len(stub.bodies))
            chains.append(column(data, "text_reasoning"))
    assert asked == [10, 10, 20, 30, 40, 50, 50]
    assert chains[0] == chains[-1] != chains[2]


def test_an_unusable_reply_leaves_a_good_earlier_answer(annotate, data):
    with stub_server(lambda body, _: completion("fake 80" if body["model"] == "m" else "no idea")) as stub:
        annotate(stub, *VERDICTS)
        assert "12 pseudo_label kept its earlier answer" in annotate(stub, *VERDICTS, "--teacher", "n").out
    assert (column(data, "pseudo_label"), column(data, "pseudo_confidence")) == ([1] * 12, [0.8] * 12)
    assert [source["model"] for source in read_dataset(data).about["teacher"]["pseudo_label"]] == ["m"]


def test_verdicts_use_token_probabilities_and_unusable_answers_stay_null(annotate, data):
    top = [{"token": "real", "logprob": math.log(0.2)}]
    replies = [
        completion(
            "fake 99",
            logprobs={
                "content": [
                    {"token": "fake", "logprob": math.log(0.6), "top_logprobs": top},
                    {"token": " 99", "logprob": 0},
                ]
            },
        ),
        completion("real 70", logprobs=None),
        completion("no idea"),
        completion(None, finish_reason="content_filter"),
    ]

    def reply(body, _):
        post = next(i for i in range(12) if noise(i) in prompt_of(body))
        return replies[post % 4]

    with stub_server(reply) as stub:
        report = annotate(stub, *VERDICTS).out
    assert column(data, "pseudo_label") == [1, 0, None, None] * 3
    assert column(data, "pseudo_confidence")[:3] == [pytest.approx(0.75), 0.7, None]
    assert "3 pseudo_label left null: refused" in report and "3 pseudo_label left null: no clear verdict" in report


@pytest.mark.parametrize(
    "fault",
    [
        lambda: (500, {}, b""),
        lambda: (429, {"Retry-After": "soon"}, b""),
        lambda: (200, {}, b"<html>"),
        lambda: (200, {}, {"error": "busy", "choices": None}),
        lambda: None,
        lambda: time.sleep(1.5),
    ],
    ids=["500", "429", "html", "error with 200", "dropped", "timeout"],
)
def test_a_passing_fault_is_retried(annotate, data, fault):
    with stub_server(lambda _, number: fault() if number < 2 else completion("fake 80")) as stub:
        annotate(stub, *VERDICTS, "--timeout", 1)
    assert column(data, "pseudo_label") == [1] * 12 and len(stub.bodies) >= 14


def test_retry_after_is_honoured(annotate):
    with stub_server(lambda _, number: completion("fake") if number else (429, {"Retry-After": "1"}, b"")) as stub:
        annotate(stub, *VERDICTS, "--concurrency", 1)
    assert stub.times[1] - stub.times[0] >= 1
    assert 90 < retry_after(formatdate(time.time() + 100, usegmt=True)) <= 100


def test_a_failed_question_is_counted_and_asked_again_next_time(annotate, data):
    with stub_server(lambda body, _: (503, {}, b"") if noise(3) in prompt_of(body) else completion("fake")) as stub:
        assert "1 questions failed: HTTP 503" in annotate(stub, *VERDICTS, "--retries", 2).out
    assert len(stub.bodies) == 11 + 3 and column(data, "pseudo_label")[3] is None
    with stub_server(lambda *_: completion("real")) as stub:
        annotate(stub, *VERDICTS)
    assert column(data, "pseudo_label") == [1, 1, 1, 0] + [1] * 8


@pytest.mark.parametrize(
    "reply", [(401, {}, b"bad key sesame"), (307, {"Location": "/other"}, b""), (429, {"Retry-After": "9999"}, b"")]
)
def test_a_hopeless_run_stops_at_once_and_keeps_what_it_has(annotate, data, reply, monkeypatch):
    monkeypatch.setenv("TEACHER_API_KEY", "sesame")
    with stub_server(lambda _, number: reply if number > 1 else completion("fake")) as stub:
        output = annotate(stub, *VERDICTS, "--concurrency", 1, code=1)
    assert f"HTTP {reply[0]}" in output.err and "sesame" not in output.err + output.out
    assert stub.headers[0]["Authorization"] == "Bearer sesame"
    assert len(stub.bodies) == 3 and column(data, "pseudo_label").count(1) == 2


def test_a_field_that_the_model_refuses_is_left_out(annotate, data):
    def reply(body, _):
        refused = next((name for name in ("max_tokens", "temperature", "logprobs") if name in body), None)
        return (400, {}, {"error": {"param": refused}}) if refused else completion("fake 80")

    with stub_server(reply) as stub:
        annotate(stub, *VERDICTS, "--concurrency", 1)
    assert len(stub.bodies) == 15 and stub.bodies[-1]["max_completion_tokens"] == 16


def test_an_error_that_echoes_one_request_changes_no_other(annotate):
    with stub_server(lambda body, _: (422, {}, body) if noise(0) in prompt_of(body) else completion("fake")) as stub:
        assert "1 questions failed: HTTP 422" in annotate(stub, *VERDICTS, "--concurrency", 1).out
    assert stub.bodies[-1]["temperature"] == 0 and stub.bodies[-1]["logprobs"]


def test_concurrency_is_used_and_bounded(annotate):
    together = threading.Barrier(4, timeout=20)

    def reply(*_):
        together.wait()
        return completion("fake")

    with stub_server(reply) as stub:
        annotate(stub, *VERDICTS, "--concurrency", 4)
    assert stub.most_open == 4


def test_the_cap_counts_retries(annotate):
    with stub_server(lambda _, number: (500, {}, b"") if number < 2 else completion("fake")) as stub:
        assert "9 questions still unanswered" in annotate(stub, *VERDICTS, "--max-requests", 5).out
    assert len(stub.bodies) == 5


def test_one_post_a_picture(annotate, data):
    with stub_server() as stub:
        annotate(stub, "--posts-per-image", 1)
    assert len(stub.bodies) == 2 * 3 + 4 and all(column(data, "image_reasoning")[:6])


def test_after_kill_9_only_what_was_in_flight_is_asked_again(annotate, data):
    stalled = threading.Barrier(3, timeout=120)
    release = threading.Event()

    def reply(_, number):
        if number in (5, 6):
            stalled.wait()
            release.wait()
        return completion("fake 80")

    with stub_server(reply) as stub:
        arguments = ["annotate", str(data), "--teacher", "m", "--base-url", stub.url, *VERDICTS, "--concurrency", "2"]
        with subprocess.Popen([sys.executable, "-c", f"from fake_news_cli.main import main; main({arguments})"]) as run:
            stalled.wait()
            run.kill()
        release.set()
        annotate(stub, *VERDICTS)
    assert len(stub.bodies) == 12 + 2 and column(data, "pseudo_label") == [1] * 12


def test_base_urls():
    with stub_server() as stub:
        root = stub.url.removesuffix("/v1")
        for path in ("", "/v1/", "/v1/chat/completions", "/v4?version=2"):
            ChatClient(root + path, 5, 1).complete({"model": "m", "messages": []})
    assert stub.paths == ["/v1/chat/completions"] * 3 + ["/v4/chat/completions?version=2"]
    with pytest.raises(ValueError, match="must start with http"):
        ChatClient("localhost:8000", 5, 1)
