import shutil

import numpy as np
import pytest
from datasets import load_dataset
from helpers import encoded, noise, picture, write_csv, write_posts
from PIL import Image

from dataset_scripts import storage
from dataset_scripts.storage import read_dataset


def texts(folder, **options):
    return sorted(row["text"] for split in load_dataset(str(folder), **options).values() for row in split)


@pytest.fixture
def prepare(cli, tmp_path):
    def run(rows, *more, output=tmp_path / "data", code=0):
        return cli("prepare", "table", write_csv(tmp_path / "a.csv", rows), "--output", output, *more, code=code)

    return run


def test_load_dataset_gives_the_schema_with_picture_bytes(cli, tmp_path):
    (tmp_path / "source").mkdir()
    table, posts = write_posts(tmp_path / "source")
    cli("prepare", "table", table, "--output", tmp_path / "data")
    shutil.rmtree(tmp_path / "source")
    loaded = load_dataset(str(tmp_path / "data"))
    assert list(loaded) == ["train", "validation", "test"]
    chains = [f"{view}_reasoning" for view in ("text", "image", "cross")]
    teacher = [*chains, *(f"{chain}_embedding" for chain in chains), "pseudo_label", "pseudo_confidence"]
    assert loaded["train"].column_names == ["id", "text", "image", "label", "event", "domain", *teacher]
    assert loaded["train"].features["label"].names == ["real", "fake"]
    rows = {row["id"]: row for split in loaded.values() for row in split}
    assert (rows["p0"]["image"], rows["p3"]["label"]) == (None, 1)
    assert rows["p3"]["image"].tobytes() == picture(1, fake=True).tobytes()
    assert texts(tmp_path / "data", streaming=True) == sorted(post["text"] for post in posts)
    assert "## Findings" in (tmp_path / "data" / "README.md").read_text()


def test_a_rewrite_never_serves_stale_rows(prepare, tmp_path):
    for output, text in ((tmp_path / "data", "old"), (tmp_path / "data", "new"), (tmp_path / "b" / "data", "other")):
        prepare([{"text": text}], output=output)
        assert texts(output) == [text]
        assert len(list(output.glob("data/*"))) == 1


@pytest.mark.parametrize("step", ["_write_split", "move_file", "write_text"])
def test_a_rewrite_that_fails_leaves_the_old_dataset(prepare, tmp_path, monkeypatch, step):
    def full_disk(*_):
        raise OSError("No space left on device")

    prepare([{"text": "old"}])
    with monkeypatch.context() as patch:
        patch.setattr(storage, step, full_disk)
        prepare([{"text": "new"}], code=1)
    assert texts(tmp_path / "data") == ["old"]
    prepare([{"text": "newer"}])
    assert len(list(tmp_path.glob("data/data/*"))) == 1


def test_a_reposted_picture_is_stored_once(prepare, tmp_path):
    for number in range(3):
        Image.fromarray(np.random.default_rng(number).integers(0, 256, (600, 600, 3), np.uint8)).save(
            tmp_path / f"{number}.png"
        )
    prepare([{"text": noise(i), "image": f"{i % 3}.png"} for i in range(60)])
    stored, distinct = (sum(f.stat().st_size for f in tmp_path.glob(glob)) for glob in ("data/data/*", "*.png"))
    assert stored < 1.1 * distinct


def test_large_data_is_sharded(prepare, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "GROUP_ROWS", 5)
    monkeypatch.setattr(storage, "SHARD_BYTES", 100)
    prepare([{"text": noise(i)} for i in range(20)])
    assert len(list(tmp_path.glob("data/data/*"))) == 4
    assert [row.text for row in read_dataset(tmp_path / "data").rows] == [noise(i) for i in range(20)]


def test_every_row_left_out_is_reported(prepare, tmp_path):
    (tmp_path / "cut.jpg").write_bytes(encoded(picture(1, size=(800, 600)), "JPEG")[:9000])
    cells = [("a", "", "fake"), ("b", "gone.jpg", "real"), ("c", "cut.jpg", "real"), ("d", "", "satire")]
    output = prepare([dict(zip(("text", "image", "label"), row, strict=True)) for row in cells])
    assert "1 rows kept, 3 left out" in output.out
    listed = (tmp_path / "data" / "left_out.csv").read_text()
    for line, reason in ((3, "gone.jpg was not found"), (4, "cut.jpg is damaged"), (5, "unknown label")):
        for report in (output.err, listed):
            assert any(f"line {line}" in text and reason in text for text in report.splitlines())


def test_other_folders_damaged_shards_and_later_formats_are_refused(prepare, own_dataset, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    assert "choose another --output" in prepare([{"text": "a"}], output=tmp_path, code=1).err
    next(own_dataset.glob("data/test-*")).write_bytes(b"junk")
    with pytest.raises(ValueError, match="prepare the dataset again"):
        read_dataset(own_dataset)
    card = own_dataset / "README.md"
    card.write_text(card.read_text().replace("format_version: 1", "format_version: 2"))
    with pytest.raises(ValueError, match="upgrade"):
        read_dataset(own_dataset)


@pytest.mark.parametrize("from_source", [True, False])
def test_preparing_again_keeps_the_teachers_columns(cli, dataset, own_dataset, from_source):
    source, own_dataset = (dataset.parent / "posts.csv", own_dataset) if from_source else (dataset, own_dataset / "new")
    cli("prepare", "table", source, "--output", own_dataset, "--split", "grouped", "--seed", 5)
    before, after = (
        {r.id: r.columns.get("text_reasoning") for r in read_dataset(d).rows} for d in (dataset, own_dataset)
    )
    assert after == before and all(after.values())


def test_a_column_is_stored_on_request(prepare, tmp_path):
    output = prepare([{"text": "a", "source": "wire", "user": "someone"}], "--keep-column", "source")
    assert load_dataset(str(tmp_path / "data"))["train"][0]["source"] == "wire"
    assert "Columns not stored (see --keep-column): `user`" in output.out


def test_answers_that_have_no_place_are_kept_in_a_file_that_imports(cli, dataset, own_dataset, prepare):
    assert "answers on 120 posts" in prepare([{"text": "another post"}], output=own_dataset).err
    cli("prepare", "table", dataset.parent / "posts.csv", "--output", own_dataset)
    (kept,) = own_dataset.glob("earlier_answers_*.jsonl")
    cli("annotate", own_dataset, "--from-file", kept, "--column", "text_reasoning=text_reasoning")
    before, after = ({r.id: r.columns["text_reasoning"] for r in read_dataset(d).rows} for d in (dataset, own_dataset))
    assert after == before


def test_a_damaged_shard_costs_only_its_own_answers(cli, dataset, own_dataset):
    next(own_dataset.glob("data/test-*")).write_bytes(b"junk")
    assert "is damaged" in cli("prepare", "table", dataset.parent / "posts.csv", "--output", own_dataset).err
    rows = read_dataset(own_dataset).rows
    assert [bool(row.columns) for row in rows] == [row.split != "test" for row in rows]


@pytest.mark.parametrize("label", ["fake", "satire"])
def test_a_users_left_out_file_is_not_touched(cli, tmp_path, label):
    table = write_csv(tmp_path / "left_out.csv", [{"text": "a", "label": "real"}, {"text": "b", "label": label}])
    before = table.read_bytes()
    cli("prepare", "table", table, "--output", tmp_path)
    assert table.read_bytes() == before and (tmp_path / "left_out_2.csv").exists() == (label == "satire")


def test_prepare_warns_when_no_row_has_a_label(prepare):
    assert "no row has a label" in prepare([{"text": "a", "verdict": "fake"}]).err
    assert "no row has a label" not in prepare([{"text": "a", "verdict": "fake"}], "--label_column=verdict").err
