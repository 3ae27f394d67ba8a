import json
import os
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import pytest
from app_helpers import Reviewer, app, load, until, write_queue
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from helpers import ROOT, noise, sentence, write_csv

from fake_news_detection import Memory


@pytest.fixture
def url(compact, tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "gradio"))
    with app(compact, tmp_path / "memory") as url:
        yield url


def client_of(url, **options):
    return Client(url, verbose=False, analytics_enabled=False, **options)


def test_eight_clients_each_get_their_own_answers(url, compact, tmp_path):
    _, (picture,) = write_queue(tmp_path)
    texts = [" ".join([sentence(i, i % 2)] * (1 + 9 * (i % 3))) for i in range(8)]
    expected = [one["fake_probability"] for one in load(str(compact))([{"text": t, "image": picture} for t in texts])]

    def ask(number):
        client = client_of(url)
        result = client.predict(texts[number], handle_file(picture), api_name="/score")
        return result["fake_probability"], client.predict(number % 2, text=noise(number), api_name="/mark")["id"]

    with ThreadPoolExecutor(8) as pool:
        probabilities, ids = zip(*pool.map(ask, range(8)), strict=True)
    assert probabilities == pytest.approx(expected, abs=1e-4)
    assert [Memory(tmp_path / "memory").get(id)["label"] for id in ids] == ["real", "fake"] * 4


def test_gradios_calls_rank_explain_errors_and_read_only_uploads(url, tmp_path):
    client, (table, pictures) = client_of(url), write_queue(tmp_path)
    table.write_text(table.read_text().replace("id,post,picture,note", "id,text,picture,group"))
    rows = client.predict(handle_file(table), list(map(handle_file, pictures)), api_name="/rank")
    assert [row["row"] for row in rows if "error" in row] == [6] and rows[0]["input_group"] == "mine"
    with pytest.raises(AppError, match="not '<b>'"):
        client.predict("<b>", "a post", api_name="/mark")
    with pytest.raises(AppError, match="fetches no URL"):
        client.predict("a post", handle_file(f"{url}page/style.css"), api_name="/score")

    def curl(*data):
        event = httpx2.post(f"{url}gradio_api/call/score", json={"data": data}).json()["event_id"]
        return httpx2.get(f"{url}gradio_api/call/score/{event}").text

    assert "fake_probability" in curl("a post", None)
    assert "event: error" in curl(
        "a post", {"path": str(tmp_path / "private.png"), "meta": {"_type": "gradio.FileData"}}
    )
    assert httpx2.get(f"{url}gradio_api/file={tmp_path / 'private.png'}").status_code == 403


def test_a_cell_cannot_name_a_file_to_serve_and_errors_name_no_flag(url, tmp_path):
    client, table = client_of(url), tmp_path / "posts.jsonl"
    (tmp_path / "private.txt").write_text("private")
    named = {"path": str(tmp_path / "private.txt"), "meta": {"_type": "gradio.FileData"}}
    posts = [{"text": "a", "file": named, **named}, {"text": "b", "image": f"{url}a.png"}]
    table.write_text("\n".join(map(json.dumps, posts)))
    first, second = client.predict(handle_file(str(table)), api_name="/rank")
    assert json.loads(first["file"]) == named and not list((tmp_path / "gradio").rglob("private.txt"))
    assert second["error"].endswith("upload the picture")
    for content, advice in {b"text\ncaf\xe9": "as a workbook", b"image,content\na.png,b": "rename it"}.items():
        (tmp_path / "posts.csv").write_bytes(content)
        with pytest.raises(AppError, match=f"^posts.csv .*{advice}"):
            client.predict(handle_file(str(tmp_path / "posts.csv")), api_name="/rank")


def test_one_request_scores_or_marks_a_post_with_pictures(url, tmp_path):
    write_queue(tmp_path)
    files = [("image", (tmp_path / name).read_bytes()) for name in ("Shark (1).png", "private.png")]
    id = httpx2.post(f"{url}api/mark", data={"text": "Sharks!", "label": "1"}, files=files).json()["id"]
    result = httpx2.post(f"{url}api/score", data={"text": "Sharks!"}, files=files).json()
    assert (result["label"], result["unsure"], result["evidence"][0]["id"]) == ("fake", False, id)
    junk = httpx2.post(f"{url}api/mark", data={"label": "fake"}, files={"image": b"junk"})
    assert junk.status_code == 400 and junk.json()["error"].startswith("the image is not a picture")


def test_other_sites_cannot_use_a_reviewers_browser(url):
    for headers in [{"Host": "rebound.example"}, {"Origin": "http://a.example"}, {"Sec-Fetch-Site": "same-site"}]:
        assert httpx2.post(f"{url}api/mark", data={"text": "a", "label": "1"}, headers=headers).status_code == 403


def test_beyond_loopback_it_needs_a_login_which_names_the_reviewer(cli, compact, tmp_path):
    assert "--users" in cli("app", "--host", "0.0.0.0", "--memory", tmp_path / "memory", code=1).err
    with app(compact, tmp_path / "memory", passwords={"Zoë": "a:b"}) as url:
        for path in ("", "api/verdicts", "config", "gradio_api/info"):
            statuses = [httpx2.get(url + path, auth=auth).status_code for auth in (None, ("Zoë", ""), ("Zoë", "a:b"))]
            assert statuses == [401, 401, 200]
        client_of(url, httpx_kwargs={"auth": ("Zoë", "a:b")}).predict("fake", "a post", api_name="/mark")
    assert [verdict["added_by"] for verdict in Memory(tmp_path / "memory")] == ["Zoë"]


@contextmanager
def running(script, scratch):
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen([sys.executable, script], env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline().startswith("Open ")
            yield process
        finally:
            process.terminate()


def test_the_space_recipe_serves_and_goes_on_ranking_after_a_kill(compact, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    recipe = re.findall(r"```py\n(.*?)```", (ROOT / "docs" / "app.md").read_text(), re.S)[-1]
    recipe = recipe.replace('"7860"', f'"{port}", "--model", "{compact}"').replace("/data", str(tmp_path))
    (tmp_path / "app.py").write_text(recipe.replace("0.0.0.0", "127.0.0.1"))
    (scratch := tmp_path / "scratch").mkdir()
    ann = Reviewer(f"http://127.0.0.1:{port}/", "Ann")
    ann.http.headers["Host"] = "desk-review.hf.space"
    with running(tmp_path / "app.py", scratch) as process:
        ann.add_queue(write_csv(tmp_path / "posts.csv", [{"text": noise(n)} for n in range(1500)]), is_awaited=False)
        until(lambda: ann.unranked() < 1500)
        ann.mark([1500], "fake")
        left = ann.unranked()
        process.kill()
    with running(tmp_path / "app.py", scratch):
        assert 0 < ann.unranked() <= left
        until(lambda: not ann.unranked())
        assert "waiting" not in ann.states() and [one["text"] for one in ann.verdicts()] == [noise(1499)]
    assert len(list(scratch.glob("fake-news-app-*"))) == 1  # That of the killed one.
