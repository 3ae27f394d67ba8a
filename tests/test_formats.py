"""What released versions wrote must open for ever. Add a file to formats/ for each new format, and change none."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from app_helpers import Reviewer, app
from helpers import picture, sentence
from transformers import pipeline

from dataset_scripts.storage import read_dataset
from fake_news_detection import Memory

FORMATS = Path(__file__).parent / "formats"
POSTS = [
    {"text": sentence(1, True), "image": picture(1, True)},
    {"text": "自来水里被人投毒了 " + sentence(2), "image": None},
    {"text": None, "image": picture(3)},
    {"text": sentence(1, True), "image": picture(3)},
]


def unpack(name, folder):
    shutil.unpack_archive(FORMATS / f"{name}.zip", folder)
    return folder, json.loads((folder / "expected.json").read_text())


@pytest.mark.parametrize("name", sorted(path.stem for path in FORMATS.glob("checkpoint-*.zip")))
def test_a_checkpoint_scores_as_it_did_and_again_once_saved(name, tmp_path):
    folder, expected = unpack(name, tmp_path / "old")
    pipeline("fake-news-detection", model=str(folder)).save_pretrained(tmp_path / "new")
    for model in (folder, tmp_path / "new"):
        results = pipeline("fake-news-detection", model=str(model))(POSTS)
        assert [result["fake_probability"] for result in results] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", sorted(path.stem for path in FORMATS.glob("memory-*.zip")))
def test_a_memory_keeps_its_verdicts_scores_and_takes_more(name, detect, tmp_path):
    """The real encoders wrote it. test_docs.py matches against it with them."""
    folder, expected = unpack(name, tmp_path)
    memory = Memory(folder, create=False)
    stored = [{**one, "thumbnail": len(one["thumbnail"] or b"")} for one in memory]
    assert [{key: one[key] for key in expected[0]} for one in stored] == expected
    for verdict in filter(lambda one: one["text"], expected):
        assert memory.match(verdict["text"])[0]["id"] == verdict["id"]
    memory.add({"id": "new", "text": sentence(9), "image": picture(9), "label": "real"})
    result = detect({"text": sentence(9), "image": picture(9)}, memory=memory)
    assert result["evidence"][0]["id"] == "new" and len(memory) == len(expected) + 1


def test_an_earlier_memory_keeps_its_history_and_reads_its_pictures(hub, tmp_path):
    folder, _ = unpack("memory-2", tmp_path)
    with closing(sqlite3.connect(folder / "verdicts.sqlite")) as db, db:
        id, thumbnail = db.execute(
            "SELECT id, thumbnail FROM verdicts JOIN pictures ON picture = pictures.number"
        ).fetchone()
        db.execute("INSERT INTO history VALUES (NULL, ?, '{}', ?, 'Ann', '2026')", [id, thumbnail])
    memory = Memory(folder)
    assert memory.history(id)[-1]["thumbnails"] == [thumbnail] and memory.store.pictures.count_unread()
    memory.match("a post")
    assert not memory.store.pictures.count_unread() and not memory.store.db.rows("PRAGMA foreign_key_check")


def test_the_apps_queues_keep_their_rows_and_marks(compact, tmp_path):
    folder, _ = unpack("memory-3", tmp_path)
    with app(compact, folder) as url:
        ann = Reviewer(url, "Ann")
        ann.queue = 1
        assert ann.states()[1] == "marked fake" and ann.row(2)["verdicts"][0]["note"] == "A montage"


def test_a_migration_that_fails_leaves_format_1_whole(hub, tmp_path, monkeypatch):
    folder, expected = unpack("memory-1", tmp_path)
    before = (folder / "verdicts.sqlite").read_bytes()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("fake_news_memory.store.schema.insert_claim", lambda *_: 1 / 0)
        Memory(folder)
    assert (folder / "verdicts.sqlite").read_bytes() == before and len(Memory(folder)) == len(expected)


def test_a_dataset_keeps_its_rows(tmp_path):
    folder, expected = unpack("dataset-1", tmp_path)
    corpus = read_dataset(folder)
    assert [
        [r.id, r.text, r.picture and r.picture.digest, r.label, r.split, sorted(r.columns)] for r in corpus.rows
    ] == expected
