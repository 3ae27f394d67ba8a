"""Nested JSON, and invented miniatures of what services export."""

import json

import pytest
from helpers import picture

from dataset_scripts.sources import table
from dataset_scripts.tables.table_posts import PostTable
from modeling_shared.posts.labels import LabelReader


@pytest.fixture
def read(tmp_path):
    def run(*documents, **columns):
        path = tmp_path / ("a.jsonl" if len(documents) > 1 else "a.json")
        path.write_text("\n".join(map(json.dumps, documents)))
        return table.read(PostTable(path, columns), LabelReader(fake=["false"]))

    return run


def posts(corpus):
    return [(row.id, row.text) for row in corpus.rows]


@pytest.mark.parametrize("columns", [{}, {"text": "data.text", "id": "data.id"}])
def test_pages_from_x_give_each_tweet_once_and_whole(read, columns):
    retweet = {"id": "2", "text": "RT @a: The ferry…", "referenced_tweets": [{"type": "retweeted", "id": "9"}]}
    first = {
        "data": [{"id": "1", "text": "Hello"}, retweet],
        "includes": {"tweets": [{"id": "9", "text": "The ferry sank"}]},
    }
    streamed = {
        "data": {"id": "3", "text": "A lo…", "note_tweet": {"text": "A long one"}, "edit_history_tweet_ids": ["3"]}
    }
    corpus = read(first, {"meta": {"result_count": 0}}, streamed, **columns)
    assert (posts(corpus), corpus.left_out) == ([("1", "Hello"), ("2", "The ferry sank"), ("3", "A long one")], [])


def test_a_telegram_export_has_its_parts_joined_and_its_photos_read(read, tmp_path):
    picture(1).save(tmp_path / "photo.png")
    messages = [
        {"id": 1, "type": "message", "text": ["The ", {"type": "bold", "text": "bridge"}, " fell"]},
        {"id": 2, "type": "message", "text": "", "photo": "photo.png"},
        {"id": 3, "type": "message", "text": "A clip", "file_name": "clip.mp4"},
        {"id": 4, "type": "message", "text": "A view", "photo": "(File not included. Change the settings.)"},
    ]
    account = {"chats": {"list": [{"messages": messages[:1]}, {"messages": []}, {"messages": messages[1:]}]}}
    for export in ({"name": "Channel", "id": 7, "messages": messages}, account):
        rows = [(row.text, bool(row.picture)) for row in read(export).rows]
        assert rows == [("The bridge fell", False), ("", True), ("A clip", False), ("A view", False)]


def test_metas_escaping_is_undone_and_other_accents_stay(read):
    texts = ["热柠檬水".encode().decode("latin-1"), "Café à Noël"]
    export = {"participants": [{"name": "a"}], "title": "Chat", "messages": [{"content": text} for text in texts]}
    assert [row.text for row in read(export, text="content").rows] == ["热柠檬水", "Café à Noël"]


def test_a_dotted_name_reaches_into_objects_and_lists(read):
    claims = [{"claim": {"Text": "a"}, "reviews": [{"rating": "False"}]}, {"claim": {"text": "b"}, "reviews": []}]
    corpus = read({"claims": claims}, text="claim.text", label="reviews.0.rating")
    assert [(row.text, row.label) for row in corpus.rows] == [("a", 1), ("b", -1)]


def test_of_two_lists_with_the_column_the_user_chooses(read):
    document = {"posts": [{"text": "a"}], "replies": [{"text": "b"}]}
    with pytest.raises(ValueError, match=r"several lists.*--text-column posts\.text"):
        read(document)
    assert posts(read(document, text="replies.text")) == [("row-1", "b")]


def test_a_posts_comments_are_not_taken_for_the_posts(read):
    post = {"content": "the post", "comments": [{"text": "a comment"}]}
    with pytest.raises(ValueError, match=r"no column named 'text'.*content"):
        read(post, post)


def test_deep_nesting_costs_its_row(read):
    deep = json.loads("[" * 600 + "]" * 600)
    corpus = read([{"text": "a"}, {"text": "b", "extra": deep}])
    assert (posts(corpus), corpus.left_out) == ([("row-1", "a")], [("a.json record 2", "nested more than 100 deep")])


@pytest.mark.parametrize(
    "document",
    [
        {"claims": [{"text": "A ferry sank", "claimReview": [{"textualRating": "False"}]}, "stray"]},
        {"data": [{"id": "1", "text": "A ferry sank"}, "stray"], "meta": {}},
        {"messages": [{"id": 1, "type": "message", "text": ["A ferry ", {"text": "sank"}]}, "stray"]},
    ],
)
def test_a_stray_value_among_the_posts_is_reported(read, document):
    corpus = read(document)
    assert [row.text for row in corpus.rows] == ["A ferry sank"]
    assert corpus.left_out == [("a.json record 2", "not a JSON object")]
