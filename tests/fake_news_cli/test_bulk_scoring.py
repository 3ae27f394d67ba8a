import subprocess
import sys
import time

import pytest
from filelock import FileLock
from helpers import json_lines, launch_two, picture, sentence, write_csv

from modeling_shared.encoders.feature_store import FeatureStore


def write_many(folder, count=300):
    picture(1).save(folder / "a.png")
    rows = [{"id": n, "text": sentence(n, n % 2), "image": "a.png" * (n == 200)} for n in range(count)]
    rows[5]["image"] = "missing.png"
    return write_csv(folder / "many.csv", rows)


def assert_same_results(actual, expected):
    assert [(one["id"], one["label"]) for one in actual] == [(one["id"], one["label"]) for one in expected]
    assert [one["score"] or 0 for one in actual] == pytest.approx([one["score"] or 0 for one in expected], abs=1e-5)


@pytest.fixture
def interrupted(cli, checkpoint, tmp_path, monkeypatch):
    """A run stopped in its third batch, with half a line after its results."""
    command = ["detect", write_many(tmp_path), "--model", checkpoint, "--output", tmp_path / "out.jsonl"]
    fill, batches = FeatureStore.fill, iter([True, True, False])

    def stopping(*arguments):
        if not next(batches):
            raise KeyboardInterrupt
        fill(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(FeatureStore, "fill", stopping)
        cli(*command, code=130)
    with (tmp_path / "out.jsonl.unfinished").open("ab") as file:
        file.write(b'0123\t{"id": "2')
    return command


def test_a_stopped_run_goes_on_where_it_was(cli, interrupted, tmp_path):
    assert not (tmp_path / "out.jsonl").exists()
    report = cli(*interrupted).err
    assert "Resuming after row 256" in report and "1 of 300 rows could not" in report
    assert_same_results(json_lines((tmp_path / "out.jsonl").read_text()), json_lines(cli(*interrupted[:4]).out))
    assert {file.name for file in tmp_path.iterdir()} == {"a.png", "many.csv", "out.jsonl"}


def test_results_are_kept_only_up_to_a_changed_picture(cli, interrupted, tmp_path):
    picture(2, fake=True).save(tmp_path / "a.png")
    assert "Resuming after row 200" in cli(*interrupted).err


def test_another_checkpoint_starts_over(cli, interrupted, compact):
    report = cli(*interrupted, "--model", compact).err
    assert "Resuming" not in report and "from row 1 on, the unfinished run had other" in report


def test_two_runs_do_not_share_an_output(cli, interrupted, tmp_path):
    with FileLock(tmp_path / ".out.jsonl.unfinished.lock"):
        assert "another run is writing" in cli(*interrupted, code=1).err
    assert "Resuming after row 256" in cli(*interrupted).err


def test_a_killed_run_resumes(cli, checkpoint, tmp_path):
    command = ["detect", write_many(tmp_path, 6000), "--model", checkpoint, "--output", tmp_path / "out.jsonl"]
    journal = tmp_path / "out.jsonl.unfinished"
    with subprocess.Popen([sys.executable, "-m", "fake_news_cli", *command]) as run:
        while run.poll() is None and not (journal.exists() and journal.stat().st_size):
            time.sleep(0.005)
        run.kill()
    assert "Resuming" in cli(*command).err
    assert [one["id"] for one in json_lines((tmp_path / "out.jsonl").read_text())] == list(map(str, range(6000)))
    assert {file.name for file in tmp_path.iterdir()} == {"a.png", "many.csv", "out.jsonl"}


def test_two_processes_give_each_row_once_and_in_order(cli, checkpoint, tmp_path):
    command = ["detect", write_many(tmp_path), "--model", checkpoint]
    run = launch_two("-m", "fake_news_cli", *command, "--output", tmp_path / "out.jsonl")
    assert "Scoring on 2 processes" in run.stderr
    assert_same_results(json_lines((tmp_path / "out.jsonl").read_text()), json_lines(cli(*command).out))
