"""Each layout in miniature, with invented posts."""

import json

import pandas as pd
import pytest
from helpers import encoded, picture

from dataset_scripts.prepare import read_benchmark


def lay_out(root, files):
    for number, (name, content) in enumerate(files.items()):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(encoded(picture(number)) if content is None else content.encode())
    return root


def read(name, root):
    corpus = read_benchmark(name, root)
    return [(r.id, r.text, r.picture and r.picture.source.name, r.label, r.split) for r in corpus.rows], corpus


MEDIAEVAL = {
    "train_posts_clean.csv": "post_id,post_text,user_id,image_id,username,timestamp,label\r\n"
    "1,a,9,flood_fake_1,u,t,fake\r\n2,b,9,flood_2,u,t,real\r\n3,c,9,flood_fake_1,u,t,maybe\r\n",
    "test_posts.csv": "post_id,post_text,user_id,username,image_id,timestamp,label\n"
    '4,"d\t9\tu\tfire_1\tt\treal\n5\te",9,u,fire_2,t,fake\n',
    "images_train/flood_fake_1.jpg": None,
    "images_test/fire_1.gif": None,
}


def test_mediaeval_packaged(tmp_path):
    rows, corpus = read("mediaeval", lay_out(tmp_path, MEDIAEVAL))
    assert rows == [("4", "d", "fire_1.gif", 0, "test"), ("1", "a", "flood_fake_1.jpg", 1, "train")]
    assert [row.event for row in corpus.rows] == ["fire", "flood"]
    assert corpus.left_out[0] == ("train_posts_clean.csv line 3", "image flood_2 was not found in images_train")
    assert "unknown label 'maybe'" in corpus.left_out[1][1]


@pytest.mark.parametrize("remove_folder", [False, True])
def test_mediaeval_names_an_empty_or_missing_image_folder(tmp_path, remove_folder):
    (lay_out(tmp_path, MEDIAEVAL) / "images_test" / "fire_1.gif").unlink()
    if remove_folder:
        (tmp_path / "images_test").rmdir()
    with pytest.raises(ValueError, match="images_test"):
        read("mediaeval", tmp_path)


def test_mediaeval_from_the_organisers(tmp_path):
    files = {
        "devset/tweets.txt": "tweetId\ttweetText\tuserId\timageId(s)\tusername\ttimestamp\tlabel\n"
        '1\t"a"\t9\tx_9,x_1 \tu\tt\thumor\n',
        "testset/posts_groundtruth.txt": "post_id\tpost_text\timage_id\tlabel\n"
        '2 \t"b\tclip_1\treal\n3\tc"\tx_1\tfake\n',
        "testset/posts.txt": "post_id\tpost_text\timage_id\n2\tb\tclip_1\n",
        "devset/images/Event/fakes/x_1.jpg": None,
    }
    rows, corpus = read("mediaeval", lay_out(tmp_path, files))
    assert rows == [
        ("1", '"a"', "x_1.jpg", 1, "train"),
        ("2", '"b', None, 0, "test"),
        ("3", 'c"', "x_1.jpg", 1, "test"),
    ]
    assert corpus.notes["name a picture or video that is not in the download"] == 1


def test_pheme_subset_and_threads(tmp_path):
    header = ",imgnum,mid,text,label,event\n"
    files = {
        "pheme_train.csv": f"{header}0,7,10,a,1,E\n",
        "pheme_test.csv": f"{header}0,8,11,b,0,E\n",
        "img/7.jpg": None,
    }
    assert read("pheme", lay_out(tmp_path / "a", files))[0] == [
        ("11", "b", None, 0, "test"),
        ("10", "a", "7.jpg", 1, "train"),
    ]
    threads = {
        "siege-all-rnr-threads/non-rumours/1/source-tweets/1.json": json.dumps({"text": "a"}),
        "siege-all-rnr-threads/non-rumours/1/source-tweets/._1.json": "junk",
        "siege-all-rnr-threads/non-rumours/1/reactions/5.json": json.dumps({"text": "a reply"}),
        "crash/rumours/2/source-tweet/2.json": json.dumps({"text": "b"}),
        "crash/rumours/3/source-tweet/3.json": "{",
    }
    rows, corpus = read("pheme", lay_out(tmp_path / "b", threads))
    assert rows == [("2", "b", None, 1, None), ("1", "a", None, 0, None)]
    assert ([row.event for row in corpus.rows], len(corpus.left_out)) == (["crash", "siege"], 1)


def test_weibo(tmp_path):
    def post(number, pictures, text):
        return f"{number}|名|null|null|2013-07-05 12:20{'|0' * 10}\n{pictures}null\n{text}"

    files = {
        "tweets/test_rumor.txt": "\ufeff" + post(1, "", "\n") + post(2, "http://h/a.jpg|http://h/B.jpg|", ""),
        "tweets/train_nonrumor.txt": post(3, "", "一\u2028二\r三").replace("\n", "\r\n"),
        "rumor_images/b.jpg": None,
    }
    rows, corpus = read("weibo", lay_out(tmp_path, files))
    assert rows == [("2", "", "b.jpg", 1, "test"), ("3", "一\u2028二\r三", None, 0, "train")]
    assert corpus.left_out == [("test_rumor.txt line 1", "the post has no image and no text")]
    with pytest.raises(ValueError, match="line 4 is not a post's first line"):
        read("weibo", lay_out(tmp_path, {"tweets/train_rumor.txt": post(4, "", "a\nb\n") + post(5, "", "c")}))


def test_weibo21(tmp_path):
    rows, corpus = read(
        "weibo21", lay_out(tmp_path / "a", {"mdfend.json": '[{"text": "甲", "label": 1, "domain": 0}]'})
    )
    assert (rows, corpus.rows[0].domain) == ([("mdfend-00001", "甲", None, 1, None)], "science")
    line = {"id": "x", "content": "乙", "piclists": ["//h/p.jpg"], "label": "0", "category": "军事"}
    rows, corpus = read(
        "weibo21", lay_out(tmp_path / "b", {"real_release_all.json": json.dumps(line), "nonrumor_images/p.jpg": None})
    )
    assert (rows, corpus.rows[0].domain) == ([("x", "乙", "p.jpg", 0, None)], "military")
    sheet = pd.DataFrame([{"content": "丙", "image": "rumor_images/q.jpg|nonrumor_images/p.jpg", "label": 1}])
    sheet.to_excel(tmp_path / "b" / "val_datasets.xlsx")
    assert read("weibo21", tmp_path / "b")[0] == [("val_datasets-00001", "丙", "p.jpg", 1, "validation")]


def test_gossipcop_reads_the_fullest_layout(tmp_path):
    with pytest.raises(FileNotFoundError, match="gossipcop_fake"):
        read("gossipcop", tmp_path)
    lay_out(tmp_path, {"gossipcop_fake.csv": f"id,news_url,title,tweet_ids\ng-1,u,a,{'1' * 200_000}\n"})
    assert read("gossipcop", tmp_path)[0] == [("g-1", "a", None, 1, None)]
    lay_out(tmp_path, {"all_data.json": '[{"id": "g-2", "text": "b", "image_path": "", "label": 0}]'})
    assert read("gossipcop", tmp_path)[0] == [("g-2", "b", None, 0, None)]
    article = json.dumps({"title": "c", "text": "d", "top_img": "http://h/x.jpg"})
    lay_out(tmp_path, {"fake/gossipcop-3/news content.json": article, "top/gossipcop-3.jpg": None})
    assert read("gossipcop", tmp_path)[0] == [("gossipcop-3", "c\n\nd", "gossipcop-3.jpg", 1, None)]
    lay_out(
        tmp_path,
        {
            "gossip_train.csv": ",content,image,label\n0,e,i.jpg,1\n",
            "gossip_test/i.png": None,
            "gossip_train/i.jpg": None,
        },
    )
    assert read("gossipcop", tmp_path)[0] == [("gossip_train-00001", "e", "i.jpg", 0, "train")]
