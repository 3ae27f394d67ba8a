from datetime import date

import pytest
from helpers import json_lines, noise, photo, write_csv

from dataset_scripts.storage import read_dataset


@pytest.fixture
def memory(hub, cli, tmp_path):
    return lambda *arguments, code=0, name="memory": cli("memory", *arguments, "--memory", tmp_path / name, code=code)


@pytest.fixture
def verdicts(tmp_path):
    photo(1).save(tmp_path / "a.jpg")
    rows = [
        {"ID": "007", "Text": noise(1), "Image": "a.jpg", "Label": "Fake", "Date": "13/02/2024", "Note": "=1+1"},
        {"ID": "", "Text": noise(2), "Image": "", "Label": "真", "Date": "", "Note": ""},
    ]
    return write_csv(tmp_path / "verdicts.csv", rows)


def test_add_list_detect_and_remove(memory, verdicts, cli, checkpoint, tmp_path):
    assert "2 added, 0 replaced" in memory("add", verdicts).out
    assert "0 added, 0 replaced, 2 unchanged" in memory("add", verdicts).out
    listed = [(one["label"], one["date"], one["note"], one["has_image"]) for one in json_lines(memory("list").out)]
    assert listed == [("fake", "2024-02-13", "=1+1", True), ("real", date.today().isoformat(), None, False)]
    detect = ["detect", verdicts, "--model", checkpoint, "--memory", tmp_path / "memory"]
    assert [one["evidence"][0]["match"] for one in json_lines(cli(*detect).out)] == ["both", "text"]
    memory("remove", "007")
    assert json_lines(cli(*detect).out)[0]["evidence"] == []
    assert "not a memory" in memory("list", name="typo", code=1).err and not (tmp_path / "typo").exists()


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_an_export_can_be_added_to_another_memory(memory, verdicts, tmp_path, suffix):
    memory("add", verdicts)
    memory("export", tmp_path / "out" / f"all.{suffix}")
    memory("add", tmp_path / "out" / f"all.{suffix}", name="copy")
    assert memory("list", name="copy").out == memory("list").out


def test_files_without_ids_do_not_replace_one_another(memory, tmp_path):
    for number in (1, 2):
        memory("add", write_csv(tmp_path / "day.csv", [{"text": noise(number), "label": "fake"}]))
    assert len(json_lines(memory("list").out)) == 2


def test_each_row_that_is_not_added_is_reported(memory, tmp_path):
    (tmp_path / "junk.jpg").write_text("junk")
    cells = [("a", "", "fake"), ("b", "junk.jpg", "fake"), ("c", "", "mixed"), ("d", "", ""), ("a", "", "real")]
    rows = [{"id": id, "text": noise(n), "image": image, "label": label} for n, (id, image, label) in enumerate(cells)]
    report = memory("add", write_csv(tmp_path / "v.csv", rows), code=1).err
    assert all(part in report for part in ("line 3 left out", "line 4 left out", "have no label", "line 6 left out"))
    assert [(one["id"], one["label"]) for one in json_lines(memory("list").out)] == [("a", "fake")]


def test_a_second_sheet_with_the_same_ids_erases_nothing(memory, tmp_path):
    first = [{"id": n, "text": noise(n), "label": "fake", "note": "checked"} for n in (1, 2)]
    second = [{"id": n, "text": noise(text), "label": "fake"} for n, text in ((1, 1), (2, 20), (3, 30))]
    memory("add", write_csv(tmp_path / "first.csv", first))
    report = memory("add", write_csv(tmp_path / "second.csv", second), code=1)
    assert "1 added, 0 replaced, 1 unchanged" in report.out and "line 3 left out: the id '2'" in report.err
    assert [one["note"] for one in json_lines(memory("list").out)] == ["checked", "checked", None]
    memory("add", tmp_path / "second.csv", "--replace")
    assert {one["id"]: one["text"] for one in json_lines(memory("list").out)}["2"] == noise(20)


def test_an_id_that_a_spreadsheet_rounded_is_refused(memory, tmp_path):
    rows = [{"id": id, "text": noise(n), "label": "fake"} for n, id in enumerate(["5.25007E+17", "5,25E+17", "5e17"])]
    report = memory("add", write_csv(tmp_path / "v.csv", rows), code=1)
    assert report.err.count("has rounded the id") == 2 and "1 added" in report.out


def test_one_bad_date_costs_at_most_its_row(memory, tmp_path):
    dates = ["n/a", "May 06,2021", "2026年3月14号", "31 Feb 2024"]
    rows = [{"text": noise(n), "label": "fake", "date": day} for n, day in enumerate(dates)]
    report = memory("add", write_csv(tmp_path / "v.csv", rows), code=1).err
    assert "line 5 left out: '31 Feb 2024'" in report and "have 'n/a' for a date" in report
    assert [one["date"] for one in json_lines(memory("list").out)] == [str(date.today()), "2021-05-06", "2026-03-14"]


def test_a_whole_file_takes_one_label(memory, tmp_path):
    table = write_csv(tmp_path / "Fake.csv", [{"text": noise(1)}])
    assert "--label fake" in memory("add", table, code=1).err
    memory("add", table, "--label", "fake")
    assert json_lines(memory("list").out)[0]["label"] == "fake"


def test_an_export_replaces_only_an_untouched_export(memory, verdicts, tmp_path):
    memory("add", verdicts)
    before = verdicts.read_bytes()
    assert "--overwrite" in memory("export", verdicts, code=1).err and verdicts.read_bytes() == before
    export = tmp_path / "all.csv"
    memory("export", export)
    assert "2 unchanged" in memory("add", export).out
    memory("remove", "007")
    memory("export", export)
    export.write_bytes(export.read_bytes().replace(b"real", b"fake"))
    memory("export", export, code=1)
    memory("export", export, "--overwrite")


def test_a_leading_apostrophe_survives(memory, tmp_path):
    texts = ["'@desk said so', he wrote", "''=1", "=1", "'Tis the season"]
    memory("add", write_csv(tmp_path / "v.csv", [{"text": text, "label": "fake"} for text in texts]))
    memory("export", tmp_path / "all.csv")
    memory("add", tmp_path / "all.csv", name="copy")
    assert [one["text"] for one in json_lines(memory("list", name="copy").out)] == texts


@pytest.mark.parametrize("kept", [slice(0), slice(-3000), slice(-4096), slice(100)])
def test_a_memory_that_was_cut_short_is_refused_and_left_alone(memory, verdicts, tmp_path, kept):
    memory("add", verdicts)
    file = tmp_path / "memory" / "verdicts.sqlite"
    file.write_bytes(cut := file.read_bytes()[kept])
    for command in (["list"], ["add", verdicts]):
        assert "cannot use the memory" in memory(*command, code=1).err
    assert file.read_bytes() == cut


def test_a_date_needs_its_year(memory, tmp_path):
    table = write_csv(tmp_path / "v.csv", [{"text": noise(1), "label": "fake", "date": "5 March"}])
    assert "line 2 left out: '5 March' has no year" in memory("add", table, code=1).err


def test_datasets_prepared_without_ids_do_not_replace_one_another(memory, cli, tmp_path):
    for month in (1, 2):
        rows = [{"text": noise(100 * month + n), "label": ["real", "fake"][n % 2]} for n in range(20)]
        cli("prepare", "table", write_csv(tmp_path / "month.csv", rows), "--output", tmp_path / str(month))
        assert "20 added, 0 replaced" in memory("add", tmp_path / str(month)).out


def test_a_prepared_dataset_is_added_whole(memory, dataset):
    memory("add", dataset)
    expected = {row.id: (["real", "fake"][row.label], bool(row.picture)) for row in read_dataset(str(dataset)).rows}
    assert {one["id"]: (one["label"], one["has_image"]) for one in json_lines(memory("list").out)} == expected
