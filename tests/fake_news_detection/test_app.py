import csv
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from helpers import noise, photo, sentence, write_csv
from playwright.sync_api import expect, sync_playwright

from fake_news_detection.app.desk import Desk
from fake_news_detection.app.page import serve
from fake_news_detection.app.panels import queue_rows
from fake_news_detection.app.uploads import UploadedTable
from fake_news_detection.checkpoints import load_pipeline

MARKUP = "=1+1 <b id='bold'>secret</b> $$x$$ aliens hoax exposed"


@pytest.fixture
def desk(compact, tmp_path):
    return Desk(load_pipeline(str(compact)), tmp_path / "memory")


@pytest.fixture
def url(desk, tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "gradio"))
    page = serve(desk, "127.0.0.1", None)
    assert not page.analytics_enabled
    yield page.local_url
    page.close()


@pytest.fixture
def files(tmp_path):
    """Rows 2 and 4 share a picture, of which row 5 has a crop; the picture of row 6 is not among the uploads."""
    photo(1).save(tmp_path / "Shark (1).png")
    photo(1).crop((24, 18, 300, 225)).save(tmp_path / "crop.jpg")
    photo(2).save(tmp_path / "private.png")
    texts = [sentence(2), MARKUP, sentence(4), MARKUP, noise(5), noise(6)]
    images = ["", "pictures\\shark (1).PNG", "", "pictures/Shark (1).png", "crop.jpg", tmp_path / "private.png"]
    table = write_csv(
        tmp_path / "posts.csv", [{"text": t, "image": i, "group": "mine"} for t, i in zip(texts, images, strict=True)]
    )
    return str(table), [str(tmp_path / "Shark (1).png"), str(tmp_path / "crop.jpg")]


def test_a_verdict_reaches_the_reposts_in_the_queue_and_outlives_the_app(desk, files, tmp_path):
    items = desk.read_queue(UploadedTable(*files), lambda done, total: None)
    order = [row[0] for row in queue_rows(items)]
    assert order.index(4) == order.index(2) + 1 and order[-1] == 6 and "not uploaded" in items[5].result["error"]
    desk.mark(items, items[1], "fake", "a montage")
    statuses = {row[0]: row[2] for row in queue_rows(items)}
    assert [statuses[row] for row in (2, 4, 5)] == ["marked fake", "repost of a fake post", "resembles a fake post"]
    assert list(statuses)[-3:] == [2, 4, 6]
    again = Desk(desk.detect, tmp_path / "memory").read_queue(UploadedTable(*files), lambda done, total: None)
    assert [item.result["evidence"] for item in again] == [item.result["evidence"] for item in items]
    desk.mark(items, items[3], "real")
    assert items[1].verdict == "real" and len(desk.memory) == 1


def test_a_mark_replaces_an_imported_verdict_and_is_the_label_clicked(desk, files, tmp_path):
    desk.memory.add({"id": "v1", "text": MARKUP, "label": "fake", "note": "checked", "link": "https://example.org"})
    desk.add_verdict(MARKUP, None, "real")
    assert [(one["id"], one["label"], one["note"]) for one in desk.memory] == [("v1", "real", "checked")]
    table = write_csv(tmp_path / "b.csv", [{"image": "Shark (1).png"}, {"image": "crop.jpg"}])
    items = desk.read_queue(UploadedTable(str(table), files[1]), lambda done, total: None)
    desk.mark(items, items[0], "fake")
    desk.mark(items, items[1], "real")
    assert [item.verdict for item in items] == ["fake", "real"] and len(desk.memory) == 3


def test_a_mark_does_not_put_words_in_a_publishers_mouth(desk):
    check = {"rating": "False", "publisher": "Example Checks", "title": "No", "date": "2020-01-01"}
    desk.memory.add({"id": "v1", "text": MARKUP, **check})
    desk.add_verdict(MARKUP, None, "fake", "We agree")
    assert desk.memory.get("v1").items() >= check.items()
    desk.add_verdict(MARKUP, None, "real")
    assert all(desk.memory.get("v1")[key] != value for key, value in check.items())
    assert desk.memory.history("v1")[-1].items() >= check.items()


def test_a_cell_cannot_name_a_file_to_serve_and_errors_name_no_flag(url, tmp_path):
    client, table = Client(url, verbose=False, analytics_enabled=False), tmp_path / "posts.jsonl"
    (tmp_path / "private.txt").write_text("private")
    named = {"path": str(tmp_path / "private.txt"), "meta": {"_type": "gradio.FileData"}}
    posts = [{"text": "a", "file": named, **named}, {"text": "b", "image": "http://127.0.0.1/a.png"}]
    table.write_text("\n".join(map(json.dumps, posts)))
    first, second = client.predict(handle_file(str(table)), api_name="/rank")
    assert json.loads(first["file"]) == named and not list((tmp_path / "gradio").rglob("private.txt"))
    assert second["error"].endswith("upload the picture")
    for content, advice in {b"text\ncaf\xe9": "as a workbook", b"image,content\na.png,b": "rename it"}.items():
        (tmp_path / "posts.csv").write_bytes(content)
        with pytest.raises(AppError, match=advice):
            client.predict(handle_file(str(tmp_path / "posts.csv")), api_name="/rank")


def test_two_pictures_of_one_name_are_not_mixed_up(desk, files, tmp_path):
    table = write_csv(tmp_path / "b.csv", [{"text": "a", "image": f"{day}/crop.jpg"} for day in ("monday", "friday")])
    items = desk.read_queue(UploadedTable(str(table), files[1]), lambda done, total: None)
    assert all("several pictures" in item.result["error"] for item in items)


def test_sixteen_clients_each_get_their_own_answers(url, desk, files):
    texts = [" ".join([sentence(i, i % 2)] * (1 + 9 * (i % 3))) for i in range(16)]
    expected = [
        result["fake_probability"] for result in desk.detect([{"text": t, "image": files[1][0]} for t in texts])
    ]

    def ask(number):
        client = Client(url, verbose=False, analytics_enabled=False)
        result = client.predict(texts[number], handle_file(files[1][0]), api_name="/score")
        client.predict("fake", text=noise(number), api_name="/mark")
        return result["fake_probability"]

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, range(16))) == pytest.approx(expected, abs=1e-4)
    assert {verdict["text"] for verdict in desk.memory} == set(map(noise, range(16)))


def test_the_api_ranks_explains_errors_and_reads_only_uploads(url, files, tmp_path):
    client = Client(url, verbose=False, analytics_enabled=False)
    rows = client.predict(handle_file(files[0]), list(map(handle_file, files[1])), api_name="/rank")
    assert [row["row"] for row in rows if "error" in row] == [6] and rows[0]["input_group"] == "mine"
    with pytest.raises(AppError, match="no image and no text"):
        client.predict("", api_name="/score")
    named = {"path": str(tmp_path / "private.png"), "meta": {"_type": "gradio.FileData"}}
    event = httpx2.post(f"{url}gradio_api/call/score", json={"data": ["text", named]}).json()["event_id"]
    assert "event: error" in httpx2.get(f"{url}gradio_api/call/score/{event}").text
    assert httpx2.get(f"{url}gradio_api/file={tmp_path / 'private.png'}").status_code == 403


def test_the_command_serves_and_deletes_the_uploads_when_it_is_killed(compact, files, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-m", "fake_news_cli", "app", "--model", compact, "--memory", tmp_path / "memory"]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}, stdout=subprocess.PIPE, text=True) as app:
        try:
            address = app.stdout.readline().split()[1]
            Client(address, verbose=False, analytics_enabled=False).predict(handle_file(files[0]), api_name="/rank")
            assert address.startswith("http://127.0.0.1:") and list(scratch.rglob("posts.csv"))
        finally:
            app.terminate()
    assert not list(scratch.rglob("posts.csv"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_desks_day_in_a_browser(url, files):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        elsewhere = []
        page.route(
            lambda address: address.startswith("http") and not address.startswith(url),
            lambda route: (elsewhere.append(route.request.url), route.abort()),
        )
        expect.set_options(timeout=30_000)
        page.goto(url)
        page.get_by_label("Post", exact=True).fill(MARKUP)
        page.get_by_role("button", name="Check").click()
        expect(page.locator("#result")).to_contain_text("chance of fake")
        expect(page.locator("#result")).to_contain_text(MARKUP)

        page.get_by_role("tab", name="Queue").click()
        page.locator("#table input[type=file]").set_input_files(files[0])
        expect(page.locator("#table .file-preview")).to_be_visible()
        page.locator("#pictures input[type=file]").set_input_files(files[1])
        expect(page.locator("#pictures .file-preview")).to_be_visible()
        page.get_by_role("button", name="Rank for review").click()
        page.locator("#queue [data-row]").filter(has_text=MARKUP).first.click()
        expect(page.locator("#review img")).to_be_visible()
        page.get_by_role("button", name="Mark fake").click()
        expect(page.locator("#queue")).to_contain_text("repost of a fake post")
        expect(page.locator("#review")).to_contain_text("Matched by text and image")
        page.get_by_role("button", name="Export the queue").click()
        with page.expect_download() as download:
            page.locator("#exported a").click()
        with download.value.path().open(encoding="utf-8-sig") as file:
            assert [row["text"] for row in csv.DictReader(file) if row["verdict"] == "fake"] == [f"'{MARKUP}"]
        assert not page.locator("#bold").count() and not elsewhere
