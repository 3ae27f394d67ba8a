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
    assert "0 added, 2 replaced" in memory("add", verdicts).out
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
    assert all(part in report for part in ("line 3 left out", "line 4 left out", "have no label", "repeat an earlier"))
    assert [(one["id"], one["label"]) for one in json_lines(memory("list").out)] == [("a", "real")]


def test_a_date_needs_its_year(memory, tmp_path):
    table = write_csv(tmp_path / "v.csv", [{"text": noise(1), "label": "fake", "date": "5 March"}])
    assert "line 2: '5 March' has no year" in memory("add", table, code=1).err


def test_datasets_prepared_without_ids_do_not_replace_one_another(memory, cli, tmp_path):
    for month in (1, 2):
        rows = [{"text": noise(100 * month + n), "label": ["real", "fake"][n % 2]} for n in range(20)]
        cli("prepare", "table", write_csv(tmp_path / "month.csv", rows), "--output", tmp_path / str(month))
        assert "20 added, 0 replaced" in memory("add", tmp_path / str(month)).out


def test_a_prepared_dataset_is_added_whole(memory, dataset):
    memory("add", dataset)
    expected = {row.id: (["real", "fake"][row.label], bool(row.picture)) for row in read_dataset(str(dataset)).rows}
    assert {one["id"]: (one["label"], one["has_image"]) for one in json_lines(memory("list").out)} == expected
