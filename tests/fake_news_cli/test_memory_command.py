import json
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
        {
            "ID": "007",
            "Text": noise(1),
            "Image": "a.jpg",
            "Label": "Fake",
            "Date": "13/02/2024",
            "Note": "=1+1",
            "Desk": "=a",
        },
        {"ID": "", "Text": noise(2), "Image": "", "Label": "真", "Date": "", "Note": "", "Desk": ""},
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
    original, copy = (json_lines(memory("list", name=name).out) for name in ("memory", "copy"))
    assert [one | {"added_at": None} for one in copy] == [one | {"added_at": None} for one in original]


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


CHECK = {
    "text": "The moon is hollow",
    "title": "No, it is solid",
    "rating": "False",
    "link": "https://checks.example/moon",
    "date": "2024-05-06",
    "publisher": "Example Checks",
}
CLAIM_REVIEW = {
    "@type": ["Review", "ClaimReview"],
    "claimReviewed": CHECK["text"],
    "name": CHECK["title"],
    "reviewRating": {"ratingValue": 1, "alternateName": "False"},
    "url": CHECK["link"],
    "datePublished": "2024-05-06T23:30:00-0500",
    "author": [{"@type": "Organization", "name": "Example Checks"}],
    "image": {"url": "https://checks.example/banner.jpg"},
}
GOOGLE_REVIEW = {
    "publisher": {"name": "Example Checks", "site": "checks.example"},
    "url": CHECK["link"],
    "title": CHECK["title"],
    "reviewDate": "2024-05-06T00:00:00Z",
    "textualRating": "False",
}
ARTICLE = {"@type": "NewsArticle", "headline": "Another thing", "text": "The page's own words"}


@pytest.mark.parametrize(
    "document",
    [
        CLAIM_REVIEW,
        [ARTICLE, CLAIM_REVIEW],
        {"@context": "https://schema.org", "@graph": [ARTICLE, CLAIM_REVIEW]},
        {"@type": "DataFeed", "dataFeedElement": [{"@type": "DataFeedItem", "item": [CLAIM_REVIEW]}]},
        {"claims": [{"text": CHECK["text"], "claimReview": [GOOGLE_REVIEW]}], "nextPageToken": "x"},
        [{"text": CHECK["text"], "claimReview": [GOOGLE_REVIEW]}],
        [
            dict(
                zip(["Claim", "Headline", "Verdict", "URL", "Date Published", "Publisher"], CHECK.values(), strict=True)
            )
        ],
    ],
)
def test_an_archive_needs_no_flag(memory, tmp_path, document):
    (tmp_path / "checks.jsonld").write_text(json.dumps(document, indent=1))
    memory("add", tmp_path / "checks.jsonld")
    (found,) = json_lines(memory("search", CHECK["text"]).out)
    assert found.items() >= {**CHECK, "label": "fake", "relation": "copy"}.items()


def test_ratings_and_columns_with_no_meaning_are_kept_and_named(memory, tmp_path):
    rows = [
        {"claim": noise(n), "rating": rating, "Speaker": "A. N."} for n, rating in enumerate(["Satire", "Half true"])
    ]
    report = memory("add", write_csv(tmp_path / "v.csv", rows), "--fake-label", "satire").err
    assert "neither fake nor real ('Half true')" in report and "other columns ('Speaker')" in report
    listed = [(one["label"], one["rating"], one["extra"]) for one in json_lines(memory("list").out)]
    assert listed == [("fake", "Satire", {"Speaker": "A. N."}), (None, "Half true", {"Speaker": "A. N."})]


def test_history_shows_what_a_new_sheet_replaced(memory, tmp_path):
    for rating, name in (("True", "day desk"), ("False", "night desk")):
        memory("add", write_csv(tmp_path / "v.csv", [{"id": "a", "text": noise(1), "rating": rating}]), "--by", name)
    (earlier,) = json_lines(memory("history", "a").out)
    assert (earlier["rating"], earlier["added_by"], earlier["replaced_by"]) == ("True", "day desk", "night desk")
    assert "no verdict has the id 'b'" in memory("history", "b", code=1).err


def test_a_third_row_on_one_post_does_not_silently_replace_the_second(memory, tmp_path):
    checks = [("a", "fake"), ("b", "fake"), ("b", "real"), ("b", "real")]
    rows = [{"text": noise(1), "link": f"https://example.org/{page}", "label": label} for page, label in checks]
    said = memory("add", write_csv(tmp_path / "checks.csv", rows))
    assert sorted((one["link"][-1], one["label"]) for one in json_lines(memory("list").out)) == checks[:3]
    assert "replace it" in said.err


def test_a_table_that_only_resembles_an_export_keeps_its_apostrophes(memory, tmp_path):
    row = {"id": 1, "label": "fake", "text": "'=a", "date": "", "note": "", "link": "", "desk": "b", "image": ""}
    memory("add", write_csv(tmp_path / "own.csv", [row]))
    assert json_lines(memory("list").out)[0]["text"] == "'=a"
