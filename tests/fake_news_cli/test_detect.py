import csv
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
from helpers import ROOT, encoded, json_lines, picture, sentence, write_csv

from dataset_scripts.tables.writing import write_table

EXAMPLES = ROOT / "examples"


@pytest.fixture
def run(cli, checkpoint):
    return lambda file, *more, code=0: cli("detect", file, "--model", checkpoint, *more, code=code)


@pytest.fixture
def posts(tmp_path):
    """Ten posts, the fifth with half a JPEG."""
    rows = []
    for number in range(1, 11):
        data = encoded(picture(number, number % 2 == 0, (400, 300)), "JPEG")
        (tmp_path / f"{number}.jpg").write_bytes(data[: len(data) // 2] if number == 5 else data)
        text = sentence(number, number % 2 == 0)
        rows.append({"ID": f"00{number}", "Text": text, "image": f"{number}.jpg", "label": "mine", "note": "=1+1"})
    return write_csv(tmp_path / "posts.csv", rows)


def test_half_a_jpeg_costs_its_row_alone_and_own_columns_come_through(run, posts, detect):
    output = run(posts)
    results = json_lines(output.out)
    assert [result["id"] for result in results] == [f"00{number}" for number in range(1, 11)]
    assert [result["label"] for result in results] == ["real", "fake"] * 2 + [None, "fake"] + ["real", "fake"] * 2
    assert "posts.csv line 6" in results[4]["error"] and "5.jpg is damaged" in output.err
    assert (results[0]["input_label"], results[0]["note"]) == ("mine", "=1+1")
    alone = detect({"text": results[0]["Text"], "image": posts.parent / "1.jpg"})
    assert results[0]["fake_probability"] == pytest.approx(alone["fake_probability"], abs=1e-5)


def test_every_output_format_holds_the_same_ranked_results(run, posts, tmp_path):
    for suffix in ("jsonl", "csv", "parquet"):
        run(posts, "--sort", "--output", tmp_path / f"out.{suffix}")
    lines = json_lines((tmp_path / "out.jsonl").read_text())
    risks = [line["fake_probability"] for line in lines]
    assert risks == [*sorted(risks[:9], reverse=True), None]
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    parquet = pd.read_parquet(tmp_path / "out.parquet")
    assert [row["id"] for row in rows] == list(parquet["id"]) == [line["id"] for line in lines]
    assert [float(row["fake_probability"]) for row in rows[:9]] == list(parquet["fake_probability"][:9]) == risks[:9]
    assert (rows[0]["note"], parquet["note"][0]) == ("'=1+1", "=1+1")


def test_a_failed_run_leaves_the_old_output_and_never_the_input(run, posts, tmp_path):
    (tmp_path / "out.csv").write_text(old := "label,fake_probability,unsure\n")
    empty = write_csv(tmp_path / "empty.csv", [{"id": "1", "text": ""}])
    assert "no row could be scored" in run(empty, "--output", tmp_path / "out.csv", code=1).err
    assert (tmp_path / "out.csv").read_text() == old
    assert "overwrite" in run(posts, "--output", posts, code=1).err


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_the_output_replaces_earlier_results_and_no_other_file(run, posts, tmp_path, suffix):
    output = tmp_path / f"mine.{suffix}"
    write_table([{"text": "a verdict", "label": "fake"}], output)
    before = output.read_bytes()
    assert "--overwrite" in run(posts, "--output", output, code=1).err and output.read_bytes() == before
    run(posts, "--output", output, "--overwrite")
    output.chmod(0o600)
    run(posts, "--output", output)
    assert output.stat().st_mode & 0o777 == 0o600


def test_escape_codes_in_ids_and_column_names_reach_no_terminal(run, cli, tmp_path):
    code = "\x1b]0;title\x07\x9b2J"
    rows = [{"id": code, "text": "same", "label": label, "image": "", code: ""} for label in ("fake", "real", code)]
    table = write_csv(tmp_path / "a.csv", [*rows, {**rows[0], "image": code}])
    outputs = [
        run(table),
        run(table, "--text-column", "absent", code=1),
        cli("prepare", "table", table, "--output", tmp_path / "data"),
        cli("audit", tmp_path / "data"),
        cli("audit", tmp_path / "data", "--json"),
        cli("memory", "add", table, "--memory", tmp_path / "memory", code=1),
    ]
    assert not any(set("\x1b\x07\x9b") & set(output.out + output.err) for output in outputs)


def test_overlong_entities_and_runs_of_accents_cost_no_row(run, tmp_path):
    texts = ["ferry &#" + "9" * 5000 + ";", "a" + "\u0301" * 49_000 + "\u0316" * 49_000]
    results = json_lines(run(write_csv(tmp_path / "a.csv", [{"text": text} for text in texts])).out)
    assert ["error" in result for result in results] == [False, False]


def test_a_terminal_gets_a_table_in_which_text_stays_text(run, tmp_path, monkeypatch):
    table = write_csv(tmp_path / "a.csv", [{"text": "[red]ferry\x1b[2J"}])
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True, raising=False)
    shown = run(table).out
    assert "P(fake)" in shown and "[red]ferry [2J" in shown


def test_a_path_outside_the_folder_is_read_only_if_allowed(run, tmp_path):
    picture(1).save(tmp_path / "outside.png")
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "link.png").symlink_to(tmp_path / "outside.png")
    images = ["", "../outside.png", str(tmp_path / "outside.png"), "link.png", "..\\outside.png"]
    table = write_csv(tmp_path / "in" / "a.csv", [{"text": "ferry", "image": image} for image in images])
    assert ["--allow-outside-paths" in r.get("error", "") for r in json_lines(run(table).out)] == [False] + [True] * 4
    assert all(result["label"] for result in json_lines(run(table, "--allow-outside-paths").out))


def test_a_url_is_fetched_only_if_allowed(run, tmp_path):
    picture(1).save(tmp_path / "a.png")
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        images = ["a.png", f"http://127.0.0.1:{server.server_port}/a.png", (tmp_path / "a.png").as_uri()]
        table = write_csv(tmp_path / "a.csv", [{"text": "ferry", "image": image} for image in images])
        assert "--allow-urls" in json_lines(run(table).out)[1]["error"] and not asked
        local, fetched, file_url = json_lines(run(table, "--allow-urls").out)
        server.shutdown()
    assert fetched["fake_probability"] == pytest.approx(local["fake_probability"], abs=1e-6)
    assert "not an http" in file_url["error"]


def test_of_several_pictures_the_riskiest_counts(run, posts):
    table = write_csv(posts, [{"text": "ferry", "image": image} for image in ("1.jpg", "2.jpg", "1.jpg | 2.jpg")])
    *alone, both = (result["fake_probability"] for result in json_lines(run(table).out))
    assert both == pytest.approx(max(alone), abs=1e-6)


def test_a_column_of_pictures_under_another_name_is_pointed_out(run, posts):
    (result,) = json_lines(run(write_csv(posts, [{"text": "ferry", "Picture": "1.jpg"}])).out)
    assert "'Picture'" in result["warnings"][0] and "--image-column" in result["warnings"][0]


def test_a_prepared_dataset_and_the_examples_can_be_scored(run, dataset, cli, tmp_path):
    results = json_lines(run(dataset).out)
    assert len(results) == 120 and sum(result["label"] == result["input_label"] for result in results) > 110
    assert all(result["label"] for result in json_lines(run(EXAMPLES / "posts.csv").out))
    assert "60 rows kept, 0 left out" in cli("prepare", "table", EXAMPLES / "labelled.csv", "--output", tmp_path).out


def test_the_light_commands_do_not_import_transformers():
    check = "import sys, fake_news_cli.prepare, fake_news_cli.detect; assert 'transformers' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
