import csv
import io
import shutil
import subprocess

import pytest
from app_helpers import LONG_ID, MARKUP, Reviewer, app, until, write_queue
from helpers import noise, photo, sentence, write_csv
from openpyxl import Workbook, load_workbook

from fake_news_detection import Memory


@pytest.fixture
def url(compact, tmp_path):
    with app(compact, tmp_path / "memory") as url:
        yield url


@pytest.fixture
def ann(url, tmp_path):
    reviewer = Reviewer(url, "Ann")
    reviewer.add_queue(*write_queue(tmp_path))
    return reviewer


@pytest.fixture
def ben(url, ann):
    reviewer = Reviewer(url, "Ben")
    reviewer.queue = ann.queue
    return reviewer


def exported(reviewer):
    content = reviewer.http.get(f"queues/{reviewer.queue}/export.csv").content
    return {int(row["row"]): row for row in csv.DictReader(io.StringIO(content.decode("utf-8-sig")))}


def test_a_mark_reaches_its_reposts_and_the_next_upload(ann, tmp_path):
    assert [row[0] for row in ann.get(f"queues/{ann.queue}")["rows"]] == [1, 2, 3, 2, 2, 6]
    ann.mark([2], "fake", note="a montage")
    until(lambda: [ann.states()[row - 1] for row in (2, 4, 5)] == ["marked fake", "marked fake", "known fake"])
    assert ann.row(5)["headline"] == "Known fake: no check is needed" and ann.row(5)["checks"][0]["note"] == "a montage"
    ann.add_queue(*write_queue(tmp_path))
    rows = exported(ann)
    assert list(rows[2])[:7] == ["id", "post", "picture", "verdict", "note", "reviewer", "link"]
    assert [rows[2][name] for name in ("verdict", "note", "reviewer", "input_note")] == [
        "fake",
        "a montage",
        "Ann",
        "mine",
    ]
    assert list(rows)[-1] == 6 and rows[2]["post"] == f"'{MARKUP}"


def test_the_second_reviewer_is_asked_and_both_exports_agree(ann, ben):
    ann.mark([2], "fake", note="a montage")
    (theirs,) = ben.mark([4], "real", status=409)["verdicts"]
    assert (theirs["reviewer"], theirs["note"], exported(ben)[4]["verdict"]) == ("Ann", "a montage", "fake")
    ann.mark([2], "fake", note="on second thought, a painting")
    (theirs,) = ben.mark([4], "real", status=409, accepted=[theirs["token"]])["verdicts"]
    ben.mark([4], "real", accepted=[theirs["token"]])
    assert [(one["label"], one["note"], one["added_by"]) for one in ann.verdicts()] == [("real", None, "Ben")]
    assert exported(ann) == exported(ben) and exported(ann)[2]["verdict"] == "real"


def test_a_correction_from_a_repost_changes_the_one_verdict_and_can_be_undone(ann):
    ann.mark([2], "fake", note="a montage")
    assert ann.row(5)["tone"] == "fake"
    ann.mark([5], "real")
    assert [(one["label"], one["note"]) for one in ann.verdicts()] == [("real", None)]
    assert [ann.states()[row - 1] for row in (2, 5)] == ["marked real"] * 2
    assert ann.post("actions/undo")["row"] == 5
    assert [(one["label"], one["note"], one["pictures"]) for one in ann.verdicts()] == [("fake", "a montage", 1)]
    ann.post("actions/undo")
    assert not ann.verdicts() and not any(state.startswith(("marked", "known")) for state in ann.states())
    assert "nothing to undo" in ann.post("actions/undo", status=400)["error"]


def test_a_short_post_and_one_with_a_missing_picture_can_be_marked_and_a_resent_mark_counts_once(ann):
    assert ann.row(6)["text"] == noise(6) and "was not uploaded" in ann.row(6)["why"]
    assert ann.mark([3, 6], "fake", request="a") == ann.mark([3, 6], "fake", request="a")
    assert ann.row(3)["headline"] == ann.row(6)["headline"] == "Marked fake" and len(ann.get("actions")) == 1


def test_a_row_with_nothing_to_read_keeps_its_mark(url, tmp_path):
    ann = Reviewer(url, "Ann")
    ann.add_queue(write_csv(tmp_path / "a.csv", [{"text": "", "image": name} for name in ("a.png", "b.png")]))
    ann.mark([1], "fake")
    assert not ann.verdicts() and ann.states() == ["marked fake", "unread"]


def test_a_mark_does_not_put_words_in_a_publishers_mouth(ann, tmp_path):
    check = {"rating": "False", "publisher": "Example Checks", "title": "No", "date": "2020-01-01"}
    memory = Memory(tmp_path / "memory")
    memory.add({"id": "v1", "text": "OMG", **check}, by="Ann")
    ann.mark([3], "fake", note="We agree")
    assert ann.verdicts()[0].items() >= check.items()
    ann.mark([3], "real")
    assert all(ann.verdicts()[0][key] != value for key, value in check.items())
    assert memory.history("v1")[-1].items() >= check.items()


def test_the_dissenting_verdict_is_among_the_first_shown(ann, tmp_path):
    verdicts = [{"id": n, "text": f"RT @user{n}: {sentence(2)}", "label": "fake"} for n in range(5)]
    Memory(tmp_path / "memory").add([{"text": sentence(2), "label": "real", "date": "2020-01-01"}, *verdicts])
    assert [check["label"] for check in ann.row(1)["checks"][:2]] == ["fake", "real"]


def test_verdicts_are_imported_found_edited_removed_and_put_back(ann, ben, tmp_path):
    rows = [{"id": "v1", "claim": noise(1), "rating": "False", "image": "Shark (1).png"}]
    table = write_csv(tmp_path / "checks.csv", [*rows, {**rows[0], "id": "v2", "image": "gone.png"}])
    report = ann.post("verdicts/import", table=ann.upload(table), pictures=[ann.upload(tmp_path / "Shark (1).png")])
    assert report["changed"] == 1 and "checks.csv line 3 was left out" in report["remarks"][0]
    (verdict,) = ann.verdicts(noise(1)[7:20].upper())
    edit = {"id": "v1", "as_of": verdict["added_at"]}
    assert "says the opposite" in ben.post("verdicts/edit", 400, **edit, fields={"label": "real"})["error"]
    ben.post("verdicts/edit", **edit, fields={"note": "seen before"})
    assert "changed since" in ann.post("actions/undo", status=400)["error"]
    ben.post("verdicts/remove", id="v1")
    assert not ann.verdicts() and [one["note"] for one in ann.get("verdicts/history", id="v1")] == ["seen before", None]
    ben.post("actions/undo")
    ben.post("actions/undo")
    assert ann.verdicts()[0] | {"added_at": None} == verdict | {"added_at": None}
    assert Memory(tmp_path / "memory").match(image=photo(1))[0]["id"] == "v1"


def test_columns_are_found_under_a_title_and_pictures_are_never_passed_over(url, tmp_path):
    ann, book = Reviewer(url, "Ann"), Workbook()
    for row in [["Monday's tips"], [], ["Nr", "Beitrag", "Bild"], [1, sentence(1), "Shark (1).png"]]:
        book.active.append(row)
    book.save(tmp_path / "tips.xlsx")
    files = {"table": ann.upload(tmp_path / "tips.xlsx"), "pictures": [ann.upload(write_queue(tmp_path)[1][0])]}
    assert ann.post("columns", **files)["guess"] == {"id": None, "text": "Beitrag", "image": "Bild"}
    assert "names the pictures" in ann.post("queues", 400, **files, columns={"text": "Beitrag"})["error"]
    ann.add_queue(tmp_path / "tips.xlsx", [tmp_path / "Shark (1).png"])
    assert len(ann.row(1)["pictures"]) == 1


def test_two_pictures_of_one_name_are_not_mixed_up(url, tmp_path):
    ann = Reviewer(url, "Ann")
    rows = [{"text": day, "image": f"{day}/Shark (1).png"} for day in ("monday", "friday")]
    ann.add_queue(write_csv(tmp_path / "b.csv", rows), write_queue(tmp_path)[1])
    assert all("several pictures" in ann.row(number)["why"] for number in (1, 2))


def test_a_deleted_queue_leaves_its_marks_and_no_upload(compact, tmp_path):
    with app(compact, tmp_path / "memory") as url:
        ann = Reviewer(url, "Ann")
        ann.add_queue(*write_queue(tmp_path))
        ann.mark([2], "fake")
        ann.post(f"queues/{ann.queue}/delete")
        assert len(ann.verdicts()) == 1 and not ann.get("queues")
    assert not list((tmp_path / "memory" / "review" / "uploads").glob("*/*"))


def test_a_model_is_trained_on_the_marks_and_used_only_when_chosen(compact, tmp_path):
    posts = [{"text": sentence(n, fake=n % 2)} for n in range(100, 140)]
    with app(compact, tmp_path / "memory") as url:
        ann = Reviewer(url, "Ann")
        ann.add_queue(write_csv(tmp_path / "posts.csv", posts))
        assert "at least 10" in ann.post("learning/start", 400)["error"]
        for first, label in enumerate(["real", "fake"], 1):
            ann.mark(list(range(first, 41, 2)), label)
        before = ann.post("post/check", text=noise(1))["result"]["fake_probability"]
        ann.post("learning/start")
        state = until(lambda: (state := ann.get("learning")) and not state["is_training"] and state, seconds=200)
        assert state["offered"]["scores"]["n"] > 0 and state["in_use"]["name"] is None, state
        assert ann.post("post/check", text=noise(1))["result"]["fake_probability"] == before
        ann.post("learning/switch", name=state["offered"]["name"])
    with app(compact, tmp_path / "memory") as url:
        ann = Reviewer(url, "Ann")
        assert ann.post("post/check", text=noise(1))["result"]["fake_probability"] != before
        ann.post("learning/switch")
        assert ann.post("post/check", text=noise(1))["result"]["fake_probability"] == before


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_an_export_survives_a_spreadsheet_program(ann, cli, compact, tmp_path):
    ann.mark([1], "fake", note="=SUM(A1)")
    (tmp_path / "app.xlsx").write_bytes(ann.http.get(f"queues/{ann.queue}/export.xlsx").content)
    options = ["--text-column", "post", "--model", compact, "--memory", tmp_path / "memory"]
    assert ann.verdicts()
    for _ in range(2):  # It replaces its own earlier results.
        cli("detect", tmp_path / "posts.csv", *options, "--output", tmp_path / "detect.xlsx")
    command = [
        "soffice",
        f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}",
        "--headless",
        "--convert-to",
        "xlsx",
    ]
    subprocess.run([*command, "--outdir", "saved", "app.xlsx", "detect.xlsx"], cwd=tmp_path, check=True, timeout=120)
    for name, note_column in {"app.xlsx": "note", "detect.xlsx": "evidence.note"}.items():
        header, *rows = load_workbook(tmp_path / "saved" / name, data_only=True).active.values
        by_id = {row[0]: dict(zip(header, row, strict=True)) for row in rows}
        assert header[:2] == ("id", "post") and note_column in header[:8] and by_id["007"]["post"] == MARKUP
        assert (by_id[LONG_ID]["post"], by_id[LONG_ID][note_column]) == ("@name " + sentence(2), "=SUM(A1)")
    ann.add_queue(tmp_path / "saved" / "app.xlsx")
    assert ann.states().count("marked fake") == 1


def test_a_mark_on_a_caption_or_an_edited_post_leaves_another_posts_verdict_alone(ann):
    ann.mark([2], "fake")
    ann.mark([3], "fake")
    (edited,) = ann.verdicts("OMG")
    ann.post("verdicts/edit", id=edited["id"], as_of=edited["added_at"], fields={"text": noise(9)})
    ann.mark([3], "real")
    ann.post("post/mark", text=MARKUP, label="real")
    labels = {(one["text"], one["pictures"]): one["label"] for one in ann.verdicts()}
    assert labels == {(MARKUP, 1): "fake", (MARKUP, 0): "real", (noise(9), 0): "fake", ("OMG", 0): "real"}
    assert "no longer the one" in ann.mark([1], "fake", status=400, keys=["of another queue"])["error"]
