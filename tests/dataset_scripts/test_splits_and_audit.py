import json
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from helpers import encoded, noise, picture, write_csv
from hypothesis import given
from hypothesis import strategies as st

from dataset_scripts.audit.findings import audit, copies_in_other
from dataset_scripts.copies import SHINGLE_BYTES, Copies, copy_weights, essence
from dataset_scripts.corpus import SPLITS, Corpus, Row
from dataset_scripts.splits import assign_splits, grouped_folds
from modeling_shared.posts.pictures import Picture


def image(seed, format="PNG", size=(200, 150)):
    return Picture.of(encoded(picture(seed, size=size), format))


def split(rows, strategy="auto", seed=0):
    assign_splits(rows, Copies(rows).groups, strategy, seed, 0.2, 0.15)
    return [row.split for row in rows]


def reposted():
    """Each of 100 texts three times, as reposts write them."""
    forms = ("{}", "RT @someone: {} http://t.co/x", "{}!! wow")
    return [Row(f"{i}", form.format(noise(i)), label=i % 2, event=f"e{i % 7}") for form in forms for i in range(100)]


def test_near_copies_match_an_exact_comparison():
    texts = [" ".join(noise(i // 4, 30).split()[: 30 - (0, 1, 2, 18)[i % 4]]) for i in range(120)]
    shingles = [{e[i : i + SHINGLE_BYTES] for i in range(len(e) - SHINGLE_BYTES + 1)} for e in map(essence, texts)]
    found = Copies([Row("", text) for text in texts]).near_text
    for a, b in combinations(range(len(texts)), 2):
        assert (found[a] == found[b]) == (len(shingles[a] & shingles[b]) / len(shingles[a] | shingles[b]) >= 0.7)


def test_pictures_are_linked_by_look_but_not_by_a_hashtag_or_blankness():
    blanks = [Picture.of(encoded(picture(0).point(lambda _, shade=shade: shade))) for shade in (0, 255)]
    pictures = [image(1), image(1, "JPEG", (120, 90)), image(2), *blanks]
    groups = Copies([Row("", "#storm wow", one) for one in pictures]).groups
    assert groups[0] == groups[1] and len(set(groups)) == 4


def test_chinese_reposts_are_linked_and_mentions_do_not_eat_them():
    text = "紧急通知今晚全城停水请大家马上储水并转发给所有的亲戚朋友"
    groups = Copies(
        [Row("", t) for t in (text, f"【{text}】扩散", "@abc图书馆周末延长开放时间到晚上九点欢迎市民前来")]
    ).groups
    assert groups[0] == groups[1] != groups[2]


def test_the_default_split_is_seeded_balanced_and_keeps_copies_together():
    rows = reposted()
    first = split(rows)
    assert first[:100] == first[100:200] == first[200:]
    assert [sum(row.label for row in rows if row.split == name) for name in SPLITS] == [102, 18, 30]
    assert first == split(reposted()) != split(reposted(), seed=1)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(-1, 1)), min_size=1, max_size=30), st.integers(0, 9))
def test_no_group_is_ever_divided_and_train_is_never_emptied(posts, seed):
    rows = [Row("", noise(text), label=label) for text, label in posts]
    assert "train" in split(rows, seed=seed)
    assert len({(row.text, row.split) for row in rows}) == len({row.text for row in rows})


def test_an_official_test_split_is_kept():
    rows = reposted()
    for row in rows:
        row.split = "test" if int(row.id) < 5 else "train"
    assert [name == "test" for name in split(rows)] == [int(row.id) < 5 for row in rows]
    assert "validation" in {row.split for row in rows}


def test_splits_by_event_time_and_chance():
    rows = reposted()
    assert set(split(rows, "event")) == set(SPLITS)
    assert len({(row.event, row.split) for row in rows}) == 7
    split(rows, "random")
    sides = {name: {row.id for row in rows if row.split == name} for name in SPLITS}
    assert sides["test"] & sides["train"] and not sides["validation"] & sides["train"]
    with pytest.raises(ValueError, match="needs one for every row"):
        split(rows, "time")
    for number, row in enumerate(rows):
        row.time = 1_700_000_000 + number
    with pytest.raises(ValueError, match="leaves no validation rows"):  # All of them are copies of earlier posts.
        split(rows, "time")
    rows = [
        Row("", noise(i if i != 65 else 0), label=i % 2, time=f"2024-01-0{1 + (i >= 30) + (i >= 70)}")
        for i in range(100)
    ]
    assert split(rows, "time") == ["train"] * 30 + ["validation"] * 35 + ["train"] + ["validation"] * 4 + ["test"] * 30


def test_folds_hold_whole_groups_of_even_weight():
    rows = reposted()
    folds = grouped_folds(rows, Copies(rows).groups, 5, seed=0)
    assert (folds[:100] == folds[200:]).all() and np.bincount(folds).tolist() == [60] * 5


def test_a_viral_text_counts_once_and_starves_no_split():
    rows = [Row("", noise(i), label=int(i < 90)) for i in range(300)]
    rows += [Row("", f"RT @user{i}: {noise(0, 12)} {i}", label=1) for i in range(400)]
    assert copy_weights(rows).sum() == pytest.approx(300)
    split(rows)
    assert [sum(row.split == name for row in rows[1:90]) for name in SPLITS] == pytest.approx([61, 10, 18], abs=1)


@given(st.lists(st.tuples(st.integers(0, 1), st.sampled_from([1, 1, 2, 30, 400])), max_size=40), st.integers(0, 9))
def test_no_split_starves_however_uneven_the_groups(groups, seed):
    """Each group is of distinct posts, as when texts and pictures chain them."""
    groups = [(0, 1), (1, 1), (0, 2), (1, 400), (0, 1), (1, 1), *groups]
    numbers = np.repeat(np.arange(len(groups)), [size for _, size in groups])
    rows = [Row("", f"{i}", label=groups[number][0]) for i, number in enumerate(numbers)]
    assign_splits(rows, numbers, "grouped", seed, 0.2, 0.15)
    for label in (0, 1):
        counts = Counter(dict(zip(numbers, rows, strict=True))[n].split for n, g in enumerate(groups) if g[0] == label)
        assert counts.keys() == set(SPLITS) and counts["train"] >= counts.total() / 4


def test_boilerplate_under_one_label_is_found():
    rows = [Row("", f"{noise(i, 2)} (Newswire) - {noise(-i - 1)}", label=0, split="train") for i in range(900)]
    rows += [
        Row("", noise(i) + " they do not want you" * (i % 10 == 0), label=1, split="train") for i in range(900, 1000)
    ]
    found = {one["phrase"]: one["fake_share"] for one in audit(Corpus(rows))["boilerplate"]}
    assert found == {"newswire": 0, "they do not want you": 1}


def test_the_audit_finds_what_was_planted():
    rows = [
        Row(f"{i:03}", noise(i) + " follow us for more truth" * (i % 10 == 1), label=i % 2, split="train")
        for i in range(100)
    ]
    for row in rows[1:60:2]:
        row.picture = image(int(row.id))
    rows += [
        Row("100", noise(0), label=1, split="test"),
        Row("101", f"RT {noise(2)} ok", label=0, split="test"),
        Row("102", noise(200), image(1), label=1, split="test"),
        Row("103", "", image(3, "JPEG"), label=1, split="test"),
    ]
    report = audit(Corpus(rows))
    assert report["splits"]["test"] == {
        "rows": 4,
        "real": 1,
        "fake": 3,
        "unlabelled": 0,
        "no_text": 1,
        "no_image": 2,
        "distinct_images": 2,
        "groups": 4,
    }
    counts = {kind: report["copies"][0][kind] for kind in ("exact_text", "near_text", "exact_image", "near_image")}
    assert counts == {"exact_text": 1, "near_text": 2, "exact_image": 1, "near_image": 2}
    assert report["both_labels"]["post"] == {"distinct": 1, "rows": 2, "examples": ["000", "100"]}
    assert [(one["phrase"], one["fake_share"]) for one in report["boilerplate"]] == [("follow us for more truth", 1)]
    assert [one["by"] for one in report["shortcuts"]] == ["image presence"]
    assert [entry["either"] for entry in copies_in_other(Corpus(rows), Corpus([Row("", noise(200))]), "b")] == [0, 1]


def test_a_telling_column_is_reported_by_prepare_the_card_and_audit(cli, tmp_path):
    rows = [{"text": noise(i), "label": ("real", "fake")[i % 2], "site": "ab"[i % 2], "likes": i} for i in range(100)]
    printed = cli("prepare", "table", write_csv(tmp_path / "a.csv", rows), "--output", tmp_path / "data").out
    assert (
        "`column site` alone predicts" in printed and printed.strip() in (tmp_path / "data" / "README.md").read_text()
    )
    report = json.loads(cli("audit", tmp_path / "data", tmp_path / "data", "--json").out)
    assert report["shortcuts"] == [{"by": "column site", "balanced_accuracy": 1}]
    assert report["copies"][-1]["exact_text"] == 20
