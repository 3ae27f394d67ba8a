"""What released versions wrote must open for ever. Add a file to formats/ for each new format, and change none."""

import json
import shutil
from pathlib import Path

import pytest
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
