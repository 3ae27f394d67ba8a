import csv
import gzip
import json
import zipfile

import datasets
import openpyxl
import pandas as pd
import pytest
from helpers import encoded, picture
from hypothesis import given
from hypothesis import strategies as st

from dataset_scripts.sources import table
from dataset_scripts.tables import workbooks
from dataset_scripts.tables.table_posts import PostTable
from dataset_scripts.tables.writing import json_line, without_apostrophe, write_table
from modeling_shared.posts.labels import LabelReader
from modeling_shared.posts.post_error import PostError

ROWS = [("007", "NA", "fake"), ("123456789012345678", 'Café, "so"; 你好', "real"), ("3", "null", "real")]
EXPECTED = [("007", "NA", 1), ("123456789012345678", 'Café, "so"; 你好', 0), ("3", "null", 0)]
CLEAN = 'id,text,label\n007,NA,fake\n123456789012345678,"Café, ""so""; 你好",real\n3,null,real\n'
RECORDS = [dict(zip(("id", "text", "label"), row, strict=True)) for row in ROWS]


def read(path, labels=None, **options):
    corpus = table.read(PostTable(path, **options), labels or LabelReader())
    return [(row.id, row.text, row.label) for row in corpus.rows], corpus.left_out


def saved(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return tmp_path / name


def separated(separator):
    return CLEAN.replace(",", separator).replace(f"Café{separator}", "Café,")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", CLEAN),
        ("a.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("a.csv", CLEAN.replace("\n", "\r")),
        ("a.csv", "sep=;\n" + separated(";")),
        ("a.csv", separated(", ")),
        ("a.tsv", separated("\t")),
        ("a.tsv", "id\ttext\tlabel\n" + "".join("\t".join(row) + "\n" for row in ROWS)),
        ("a.csv", 'Text\n"Flagged, in March\n\n' + CLEAN.replace("id,text,label", "ID, TEXT ,Label")),
        ("a.csv", CLEAN.replace("\n", ",\n\n  \n,,,\n")),
        ("a.csv", CLEAN.replace("fake", " FAKE. ").replace(",real", ",Non-Rumour")),
        ("a.csv.gz", gzip.compress(CLEAN.encode())),
        ("a.json", json.dumps(RECORDS, indent=2)),
        ("a.txt", separated("\t").replace("\n", "\r\n").encode("utf-16")),
        ("a.csv", b"\xfe\xff" + CLEAN.encode("utf-16-be")),
        ("a.csv", "Flagged, in March, by the desk\nDate,2026-03-04\n" + CLEAN),
        ("a.json", json.dumps({"authors": [{"name": "a"}], "result": {"posts": RECORDS}})),
        ("a.jsonl", "\n".join(json.dumps({"page": 1, "posts": [record]}) for record in RECORDS)),
        ("a.json", json.dumps({"count": 3, "posts": RECORDS})),
        ("a.json", "\n".join(map(json.dumps, RECORDS))),
        ("a.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)).replace('"text"', '"Text"')),
        ("a.jsonl", json.dumps(RECORDS).replace('"123456789012345678"', "123456789012345678")),
    ],
    ids=lambda value: value if value[:2] == "a." else "",
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, name, text):
    assert read(saved(tmp_path, name, text)) == (EXPECTED, [])


def test_workbooks_parquet_and_datasets_folders_read_the_same(tmp_path):
    posts = [
        ["Flagged posts"],
        [],
        [None, "ID", "Text", "Label"],
        *([None, *row] for row in ROWS[:2]),
        [],
        [None, 3, *ROWS[2][1:]],
    ]
    assert read(workbook(tmp_path / "a.xlsx", notes=[["about"]], posts=posts)) == (EXPECTED, [])
    pd.DataFrame(RECORDS).to_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == (EXPECTED, [])
    # Here fake is class 0, and the dataset says so.
    classes = datasets.Dataset.from_list(RECORDS).class_encode_column("label")
    for shards in (2, 1):  # The second save leaves the first one's files behind.
        datasets.DatasetDict(test=classes).save_to_disk(tmp_path / "disk", num_shards={"test": shards})
    assert read(tmp_path / "disk") == (EXPECTED, [])
    (tmp_path / "repo").mkdir()
    saved(tmp_path / "repo", "train.csv", CLEAN)
    assert read(tmp_path / "repo") == (EXPECTED, [])


def test_a_hub_dataset_is_read_with_its_splits_and_pictures(hub):
    from conftest import HOME

    root = HOME / "hub" / "datasets--desk--posts"
    snapshot = root / "snapshots" / ("a" * 40)
    for folder in (root / "refs", root / "blobs", snapshot / "train", snapshot / "test"):
        folder.mkdir(parents=True)
    saved(root / "refs", "main", "a" * 40)
    for split in ("train", "test"):
        (snapshot / split / "a.png").symlink_to(saved(root / "blobs", split, encoded(picture(len(split)))))
        saved(snapshot / split, "metadata.csv", f"file_name,text\na.png,in {split}\n")
    corpus = table.read(PostTable("desk/posts"), LabelReader())
    assert [(row.split, row.text, bool(row.picture)) for row in corpus.rows] == [
        ("train", "in train", True),
        ("test", "in test", True),
    ]


TEXTS = st.lists(
    st.text(st.characters(codec="utf-8"), max_size=20) | st.sampled_from(["text", "'=1", "a\tb\nc"]),
    min_size=1,
    max_size=4,
)


@given(TEXTS, st.sampled_from(",;|\t"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.booleans())
def test_any_text_survives_a_csv(tmp_path_factory, texts, separator, encoding, has_title):
    path = tmp_path_factory.mktemp("any") / "a.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        rows = [("id", "text", "label"), *((number, text, "fake") for number, text in enumerate(texts))]
        csv.writer(file, delimiter=separator).writerows([["Flagged posts"], [], *rows] if has_title else rows)
    posts = PostTable(path)
    assert [posts.text(record) for record in posts.records()] == texts


@given(TEXTS, st.sampled_from([".csv", ".jsonl", ".parquet"]))
def test_what_we_write_is_read_back(tmp_path_factory, texts, suffix):
    path = tmp_path_factory.mktemp("any") / f"a{suffix}"
    write_table([{"id": number, "text": text} for number, text in enumerate(texts)], path)
    cells = [record.get("text") for record in PostTable(path).records()]
    assert [without_apostrophe(cell) if suffix == ".csv" else cell for cell in cells] == texts


@pytest.mark.parametrize(
    "rows",
    [
        [["id", "message", "type"], ["1", "Hello", "text"], ["2", "Again", "photo"]],
        [["message", "type"], ["Hello", "text"], ["Again", "image"]],
        [["message", "type", "attachment"], ["Hello", "text", "image"], ["Again", "text", ""]],
        [["", "message", "type"], ["0", "Hello", "text"], ["1", "Again", "text"]],
        [["message"], ["Hello"], ["text"], ["Again"]],
    ],
)
def test_a_data_row_never_becomes_the_header(tmp_path, rows):
    for path in (saved(tmp_path, "a.csv", "\n".join(map(",".join, rows))), workbook(tmp_path / "a.xlsx", posts=rows)):
        with pytest.raises(ValueError, match=r"no column named 'text'.*message"):
            read(path)
        assert read(path, columns={"text": "message"})[0][0][1] == "Hello"


def test_a_data_row_with_more_known_names_does_not_beat_the_header(tmp_path):
    path = saved(tmp_path, "a.csv", "text,kind,about\nHello,text,event\nAgain,image,date\n")
    assert [text for _, text, _ in read(path)[0]] == ["Hello", "Again"]


def test_without_a_header_columns_go_by_number(tmp_path):
    rows = [["1.json", "false", '"We never, ever'], ["2.json", "true", "Taxes fell"]]
    options = {"columns": {"text": "3", "label": "column_2"}, "has_header": False}
    expected = [("row-1", '"We never, ever', 1), ("row-2", "Taxes fell", 0)]
    tsv = saved(tmp_path, "a.tsv", "\n".join(map("\t".join, rows)))
    book = workbook(tmp_path / "a.xlsx", posts=[[None, *row[1:]] for row in rows])
    for path in (tsv, book):
        assert read(path, LabelReader(fake=["false"]), **options) == (expected, [])
    with pytest.raises(ValueError, match="--no-header"):
        read(tsv, columns={"text": "3"})
    lines = saved(tmp_path, "a.txt", "One, two\nThree\n")
    assert [text for _, text, _ in read(lines, columns={"text": "1"}, has_header=False)[0]] == ["One, two", "Three"]


def test_a_folder_is_labelled_by_its_files_only_if_they_name_both_labels(tmp_path):
    saved(tmp_path, "Fake.csv", "text\na\n")
    assert [label for _, _, label in read(tmp_path)[0]] == [-1]
    assert [row.label for row in table.read(PostTable(tmp_path / "Fake.csv"), LabelReader(), label=1).rows] == [1]
    saved(tmp_path, "news_true.csv", "text,label\nb,\nc,fake\n")
    rows, left_out = read(tmp_path)
    assert [(text, label) for _, text, label in rows] == [("a", 1), ("b", 0)]
    assert left_out == [("news_true.csv line 3", "it is labelled fake, and its file real")]


def far_cell_workbook(path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"], book.active["Z1048576"] = "text", "a", "stray"
    book.save(path)


def repeated_text_workbook(path):
    workbook(path.with_name("small.xlsx"), posts=[["text"]])
    rows = b"".join(b'<row r="%d"><c r="A%d" t="s"><v>0</v></c></row>' % (n, n) for n in range(2, 20_000))
    with zipfile.ZipFile(path.with_name("small.xlsx")) as small, zipfile.ZipFile(path, "w") as large:
        for name in set(small.namelist()) - {"xl/sharedStrings.xml"}:
            large.writestr(name, small.read(name).replace(b"</sheetData>", rows + b"</sheetData>"))
        large.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 30_000}</t></si></sst>")


@pytest.mark.parametrize("write", [far_cell_workbook, repeated_text_workbook])
def test_a_small_workbook_that_would_take_gigabytes_is_refused(tmp_path, monkeypatch, write):
    monkeypatch.setattr(workbooks, "BASE_MEMORY_BYTES", 100 * 2**20)
    write(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match=r"needs over \d+ MB to open.*save the table as CSV"):
        read(tmp_path / "a.xlsx")


def test_a_stray_quote_swallows_no_rows(tmp_path):
    tsv = saved(tmp_path, "a.tsv", 'id\ttext\n1\t"open\n2\tplain\n3\tclose"\n')
    assert [text for _, text, _ in read(tsv)[0]] == ['"open', "plain", 'close"']
    with pytest.raises(ValueError, match="line 2: unexpected end of data"):
        read(saved(tmp_path, "a.csv", 'id,text\n1,"open, and\n2,plain\n'))
    with pytest.raises(ValueError, match=r"line 3: .* double its own"):
        read(saved(tmp_path, "b.csv", 'id,text\n1,a\n2,"No" he said\n'))


def test_quotes_that_are_no_fault_are_read_as_meant(tmp_path):
    assert read(saved(tmp_path, "a.csv", 'id,text,label\n1,"a, b\nc, d",fake\n'))[0] == [("1", "a, b\nc, d", 1)]
    two_lines = "Is it true, fake, or what?\nSay yes, no, or maybe"
    assert read(saved(tmp_path, "b.csv", f'text,label\n"{two_lines}",fake\n'))[0] == [("row-1", two_lines, 1)]
    plain = saved(tmp_path, "c.tsv", 'id\ttext\n1\t"No" he said\n2\t"Quoted"\n')
    assert [text for _, text, _ in read(plain)[0]] == ['"No" he said', '"Quoted"']


def test_one_column_keeps_its_commas(tmp_path):
    assert read(saved(tmp_path, "a.csv", "text\none, two\n"))[0] == [("row-1", "one, two", -1)]


def test_a_bad_row_is_reported_by_its_place(tmp_path):
    rows, left_out = read(saved(tmp_path, "a.csv", 'text,label\n"two\nlines",fake\nb,satire\nc, d,real\n,real\n'))
    assert len(rows) == 1
    assert [(row, why.split(";")[0]) for row, why in left_out] == [
        ("a.csv line 4", "unknown label 'satire'"),
        ("a.csv line 5", "3 cells under 2 column names"),
        ("a.csv line 6", "the post has no image and no text"),
    ]
    lines = saved(tmp_path, "a.jsonl", '{"text": "a"}\n{"text"\n' + "[" * 100_000 + "\n7\n")
    assert [row for row, _ in read(lines)[1]] == [f"a.jsonl line {n}" for n in (2, 3, 4)]
    rounded = workbook(tmp_path / "a.xlsx", posts=[["id", "text"], [123456789012345678, "a"]])
    assert "has lost digits" in read(rounded)[1][0][1]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "body,label\na,fake\n", "no column named 'text' or 'image'.*body,label"),
        ("a.csv", "body,image\na,a.png\n", "no column named 'text'.*body"),
        ("a.csv", "text,text\na,b\n", "two columns named"),
        ("a.csv", "text\ncafé\n".encode("cp1252"), "--encoding"),
        ("a.csv", "text,label\na,1\n", "line 2.*--fake-label 1 or --fake-label 0"),
        ("a.json", '[{"text": "a", "label": true}]', "--fake-label true"),
        ("a.json", '[{"text": "a"},]', "not valid JSON"),
        ("a.json", '[{"body": "a"}]', "no column named"),
        ("a.xlsx", "junk", "not a spreadsheet"),
        ("a.parquet", "junk", "damaged"),
        ("a.pkl", "junk", "not a table"),
    ],
)
def test_an_unclear_file_gets_a_message_that_names_the_cause(tmp_path, name, text, message):
    with pytest.raises(ValueError, match=message):
        read(saved(tmp_path, name, text))


def test_the_user_settles_what_is_unclear(tmp_path):
    path = saved(tmp_path, "a.csv", "Body;Verdict\ncafé;0\nb;1.0\nc;\n".encode("cp1252"))
    options = {"columns": {"text": "body", "label": "verdict"}, "encoding": "cp1252"}
    assert read(path, LabelReader(fake=["0"]), **options)[0] == [
        ("row-1", "café", 1),
        ("row-2", "b", 0),
        ("row-3", "c", -1),
    ]
    with pytest.raises(ValueError, match="no column named 'key'"):
        read(saved(tmp_path, "b.csv", CLEAN), columns={"id": "key"})
    book = workbook(tmp_path / "a.xlsx", may=[["text"], ["a"]], june=[["text"], ["b"]])
    with pytest.raises(ValueError, match="--sheet"):
        read(book)
    assert read(book, sheet="june")[0] == [("row-1", "b", -1)]


def test_labels():
    read_label = LabelReader(fake=["False"], real=["mostly true"])
    words = ["ＦＡＫＥ", "rumor", "谣言", False, "TRUE", "Mostly-True", "non rumour", None, "-1"]
    assert [read_label(word, "") for word in words] == [1, 1, 1, 1, 0, 0, 0, -1, -1]
    with pytest.raises(PostError):
        read_label("2", "")
    with pytest.raises(ValueError, match="both"):
        LabelReader(fake=["1"], real=["1.0"])


def test_a_json_line_has_no_number_that_json_lacks():
    assert json_line({"a": [float("nan"), 1.5], "b": float("-inf")}) == '{"a": [null, 1.5], "b": null}'


def test_a_workbook_keeps_texts_as_they_are_and_refuses_one_that_it_would_cut(tmp_path):
    rows = [
        {"id": "1234567890123456789", "text": "=1+1", "score": 0.5},
        {"id": "007", "text": "@name 你好", "score": None},
    ]
    write_table(rows, tmp_path / "a.xlsx", first=["text"])
    records = list(PostTable(tmp_path / "a.xlsx").records())
    assert [(one.get("id"), one.get("text")) for one in records] == [(row["id"], row["text"]) for row in rows]
    assert list(records[0].cells) == ["text", "id", "score"]
    with pytest.raises(ValueError, match="too long for a workbook"):
        write_table([{"text": "a" * 40_000}], tmp_path / "a.xlsx")
    assert len(list(PostTable(tmp_path / "a.xlsx").records())) == 2
