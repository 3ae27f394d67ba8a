"""Each layout in miniature, with invented posts."""

import json
import zipfile

import pandas as pd
import pytest
from helpers import encoded, picture

from dataset_scripts.prepare import BENCHMARKS, read_benchmark
from dataset_scripts.sources.mediaeval_ids import id_in_2016
from dataset_scripts.sources.post_files import REPEATED_NOTE
from dataset_scripts.sources.post_pictures import MISSING_NOTE, OTHER_FOLDER_NOTE
from modeling_shared.posts.post import FAKE, REAL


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


def write_rows(file, rows):
    """As the papers' scripts do: through pandas, with its index as an unnamed first column."""
    file.parent.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame(rows)
    if file.suffix == ".xlsx":
        table.to_excel(file)
    else:
        table.to_csv(file)


def folders(corpus):
    return [row.picture and row.picture.source.parent.name for row in corpus.rows]


@pytest.mark.parametrize(
    ("source", "name", "text_column", "picture_column", "fake_value", "split"),
    [
        ("weibo21", "val_datasets.xlsx", "content", "image", 0, "validation"),
        ("weibo21", "test_datasets_Weibo21.xlsx", "content", "image", 0, "test"),
        ("weibo21", "train.csv", "content", "image", 1, "train"),
        ("weibo", "val_origin.csv", "content", "image_id", 1, "validation"),
        ("weibo", "train.csv", "content", "image_id", 1, "train"),
        ("weibo", "weibo_test.csv", "post_text", "image_id", 0, "test"),
        ("weibo", "dataforGCN_train.csv", "text", "image_id", 0, "train"),
        ("weibo", "test_datasets.xlsx", "content", "image", 0, "test"),
        ("weibo", "train_datasets_WWW_new.xlsx", "content", "image", 0, "train"),
        ("gossipcop", "gossip_test.csv", "post_text", "image_id", 0, "test"),
        ("gossipcop", "gossip_train.xlsx", "content", "image", 0, "train"),
        ("pheme", "content.csv", "text", "imgnum", 1, None),
        ("pheme", "dataforGCN_test.csv", "text", "imgnum", 1, "test"),
        ("mediaeval", "dataforGCN_train.csv", "text", "image_id", 0, "train"),
    ],
)
def test_what_0_and_1_mean_in_each_layout(tmp_path, source, name, text_column, picture_column, fake_value, split):
    lay_out(tmp_path, {"rumor_images/7.jpg": None, "nonrumor_images/8.jpg": None})

    def read_with(fake_value):
        rumour = {text_column: "a", picture_column: "7", "label": fake_value}
        news = {text_column: "b", picture_column: "8", "label": 1 - fake_value}
        write_rows(tmp_path / name, [rumour, news])
        return [row[1:] for row in read(source, tmp_path)[0]]

    assert read_with(fake_value) == [("a", "7.jpg", FAKE, split), ("b", "8.jpg", REAL, split)]
    with pytest.raises(ValueError, match=rf"{name}: 2 of 2 labels contradict .* swapped"):
        read_with(1 - fake_value)


def test_llm_mrds_weibo_keeps_ids_and_domains(tmp_path):
    files = {
        "train_origin.csv": "post_id,image_id,content,label,category\n"
        "3500000000000001,http://h/lost.jpg|http://h/A.jpg|null,甲,1,国际\n",
        "train.csv": "post_id,image_id,content,label,category\n3500000000000001,a.jpg,甲,1,社会\n",
        "rumor_images/a.jpg": None,
    }
    rows, corpus = read("weibo", lay_out(tmp_path, files))
    assert rows == [("3500000000000001", "甲", "a.jpg", FAKE, "train")]
    assert corpus.rows[0].domain == "international"


def test_folders_written_in_a_sheet_are_checked_without_the_pictures(tmp_path):
    write_rows(tmp_path / "train_datasets.xlsx", [{"content": "甲", "image": "rumor_images/a.jpg", "label": 1}])
    with pytest.raises(ValueError, match="contradict"):
        read("weibo21", tmp_path)


def test_a_few_pictures_in_the_other_folder_are_counted(tmp_path):
    files = {
        "train_origin.csv": "image_id,content,label\na.jpg,甲,1\na.jpg,乙,1\na.jpg,丙,0\n",
        "rumor_images/a.jpg": None,
    }
    rows, corpus = read("weibo", lay_out(tmp_path, files))
    assert [row[3] for row in rows] == [FAKE, FAKE, REAL]
    assert corpus.notes == {OTHER_FOLDER_NOTE: 1}


def test_a_picture_name_in_both_folders_contradicts_neither_label(tmp_path):
    files = {
        "train_origin.csv": "image_id,content,label\na.jpg,甲,1\na.jpg,乙,0\n",
        "rumor_images/a.jpg": None,
        "nonrumor_images/a.jpg": None,
    }
    corpus = read_benchmark("weibo", lay_out(tmp_path, files))
    assert folders(corpus) == ["rumor_images", "nonrumor_images"]
    assert not corpus.notes


def test_a_projects_folder_is_no_label(tmp_path):
    files = {"train_origin.csv": "image_id,content,label\na.jpg,甲,0\n", "fake-news/a.jpg": None}
    assert not read_benchmark("weibo", lay_out(tmp_path, files)).notes


def test_the_nearest_picture_of_a_name_is_taken(tmp_path):
    files = {"a/pictures/7.jpg": None, "b/content.csv": "imgnum,mid,text,label\n7,1,a,0\n", "b/near/7.jpg": None}
    assert folders(read_benchmark("pheme", lay_out(tmp_path, files))) == ["near"]


def test_swapped_weibo_labels_show_in_the_headlines(tmp_path):
    def read_with(label_of_news):
        news = [{"text": "【标题】正文", "label": label_of_news}] * 50
        rumours = [{"text": "快转", "label": 1 - label_of_news}] * 50
        write_rows(tmp_path / "weibo_train.csv", news + rumours)
        return read_benchmark("weibo", tmp_path)

    assert read_with(1).rows[0].label == REAL
    with pytest.raises(ValueError, match="swapped"):
        read_with(0)


def test_swapped_gossipcop_labels_show_in_the_balance(tmp_path):
    def read_with(zeros):
        write_rows(tmp_path / "gossip_train.csv", [{"content": "a", "label": int(i >= zeros)} for i in range(100)])
        return read_benchmark("gossipcop", tmp_path)

    assert len(read_with(zeros=50).rows) == 100
    with pytest.raises(ValueError, match="swapped"):
        read_with(zeros=80)


def test_a_table_without_labels_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no column named label"):
        read("weibo", lay_out(tmp_path, {"train_origin.csv": "content,class\n甲,1\n"}))


def test_each_benchmark_in_glpn_llms_download_is_read_once(tmp_path):
    files = {
        "pheme/pheme_train.csv": "imgnum,mid,text,label\n7,1,a!,1\n",
        "pheme/dataforGCN_train.csv": "imgnum,mid,text,label\n7,1,a,1\n",
        "weibo/weibo_train.csv": "image_id,text,label\nw.jpg,b!,0\n",
        "weibo/dataforGCN_train.csv": "image_id,text,label\nw.jpg,b,0\n",
        "twitter/train_posts_clean.csv": "post_id,post_text,image_id,label\n3,c!,x_1,fake\n",
        "twitter/train_posts.csv": "post_id,post_text,image_id,label\n3,c!,x_1,fake\n",
        "twitter/dataforGCN_train.csv": "post_id,text,image_id,label\n3,c,x_1,0\n",
        "twitter/twitter_cleaned/images_train/x_1.jpg": None,
    }
    lay_out(tmp_path, files)
    for source, folder, text in [("pheme", "pheme", "a!"), ("weibo", "weibo", "b!"), ("mediaeval", "twitter", "c!")]:
        for path in (tmp_path, tmp_path / folder):
            assert [(row.text, row.label) for row in read_benchmark(source, path).rows] == [(text, FAKE)]


def test_weibo21_in_several_formats_is_read_once(tmp_path):
    as_json = '[{"content": "甲", "label": 1}]'
    lay_out(tmp_path, {"train.json": as_json, "train.csv": "content,label\n甲,1\n"})
    assert len(read("weibo21", tmp_path)[0]) == 1
    lay_out(tmp_path, {"mdfend.json": as_json})
    assert len(read("weibo21", tmp_path)[0]) == 1


ONE_POST = [
    ("weibo", "train_rumor.txt", f"1|名|null|null|2013-07-05 12:20{'|0' * 10}\nnull\nTEXT"),
    ("weibo21", "fake_release_all.json", '{"content": "TEXT", "piclists": NaN}'),
    ("pheme", "pheme_train.csv", "imgnum,mid,text,label\n7,1,TEXT,1\n"),
    ("gossipcop", "gossipcop_fake.csv", "id,title\ng-1,TEXT\n"),
    ("mediaeval", "devset/posts.txt", "post_id\tpost_text\timage_id(s)\tlabel\n1\tTEXT\tx_1\tfake\n"),
]


@pytest.mark.parametrize(("source", "name", "content"), ONE_POST)
def test_copies_of_a_file_are_read_once_and_versions_are_refused(tmp_path, source, name, content):
    lay_out(tmp_path, {f"a/{name}": content, f"b/{name}": content})
    assert [(row.text, row.label) for row in read_benchmark(source, tmp_path).rows] == [("TEXT", FAKE)]
    lay_out(tmp_path, {f"b/{name}": content.replace("TEXT", "EDIT")})
    with pytest.raises(ValueError, match="versions"):
        read(source, tmp_path)


def test_two_files_for_one_split_are_refused(tmp_path):
    table = "imgnum,mid,text,label\n7,1,a,1\n"
    with pytest.raises(ValueError, match="both hold the train split"):
        read("pheme", lay_out(tmp_path, {"old_train.csv": table, "new_train.csv": table}))


def test_threads_in_both_pheme_releases_are_read_once(tmp_path):
    tweet = json.dumps({"text": "a", "entities": {"media": [{"media_url": "http://h/lost.jpg"}]}})
    files = {
        "five/crash/rumours/1/source-tweet/1.json": tweet,
        "five/crash/rumours/2/source-tweet/2.json": tweet,
        "nine/crash-all-rnr-threads/rumours/1/source-tweets/1.json": tweet,
        "nine/crash-all-rnr-threads/non-rumours/2/source-tweets/2.json": tweet,
        "media/2.jpg": None,
    }
    rows, corpus = read("pheme", lay_out(tmp_path, files))
    assert rows == [("1", "a", None, FAKE, None), ("2", "a", "2.jpg", FAKE, None)]
    assert corpus.notes == {REPEATED_NOTE: 1, MISSING_NOTE: 1}
    assert "with the other label" in corpus.left_out[0][1]


def test_the_crawl_reports_copies_and_failed_downloads(tmp_path):
    article = json.dumps({"title": "a", "text": "", "top_img": "", "publish_date": 1500000000.0})
    files = {
        "first/gossipcop/real/gossipcop-1/news content.json": article,
        "first/gossipcop/real/gossipcop-2/tweets/5.json": "{}",
        "first/politifact/fake/politifact3/news content.json": article,
        "second/gossipcop/real/gossipcop-1/news content.json": article,
    }
    rows, corpus = read("gossipcop", lay_out(tmp_path, files))
    assert rows == [("gossipcop-1", "a", None, REAL, None)]
    assert corpus.notes == {REPEATED_NOTE: 1}
    assert corpus.left_out == [("real/gossipcop-2", "the crawl has no article for it")]


def organisers_file(*posts):
    lines = [f"{post_id}\ta\t{image_id}\t{label}\n" for post_id, image_id, label in posts]
    return "post_id\tpost_text\timage_id(s)\tlabel\n" + "".join(lines)


def test_sandy_is_one_event(tmp_path):
    posts = organisers_file((1, "sandyA_fake_01", "fake"), (2, "sandyB_real_01", "real"), (3, "sandy_real_9", "real"))
    corpus = read_benchmark("mediaeval", lay_out(tmp_path, {"latest/tweets.txt": posts}))
    assert {(row.event, row.split) for row in corpus.rows} == {("sandy", "train")}


@pytest.mark.parametrize(
    ("other", "in_2016"),
    [
        ("sandyb_fake_14", "sandy_fake_14"),
        ("sandya_fake_01", "sandy_fake_15"),
        ("sandyb_real_09", "sandy_real_09"),
        ("sandya_real_01", "sandy_real_103"),
        ("halfeverything_2", "half_everything_2"),
        ("immigrants_fear_2", "immigrants_2"),
        ("flood_01", "flood_01"),
    ],
)
def test_mediaeval_ids_across_releases(other, in_2016):
    assert id_in_2016(other) == id_in_2016(in_2016) == in_2016


def test_mediaeval_2016_takes_its_training_pictures_from_2015(tmp_path):
    files = {
        "2015/devset/Sandy/fakes/sandyA_fake_01.jpg": None,
        "2016/devset/posts.txt": organisers_file((1, "sandy_fake_15", "fake")),
        "2016/devset/tweets.txt": organisers_file((1, "sandyA_fake_01", "fake")),
        "2016/testset/posts_groundtruth.txt": organisers_file((2, "fire_1", "real")),
        "2016/testset/unpacked/fire_1.jpg": None,
    }
    lay_out(tmp_path, files)
    with pytest.raises(ValueError, match=r"mediaeval2015.*--images"):
        read("mediaeval", tmp_path / "2016")
    corpus = read_benchmark("mediaeval", tmp_path / "2016", images=tmp_path)
    assert [row.picture.source.name for row in corpus.rows] == ["sandyA_fake_01.jpg", "fire_1.jpg"]


def test_mediaeval_refuses_to_train_on_another_years_test_set(tmp_path):
    posts = organisers_file((1, "fire_1", "real"))
    with pytest.raises(ValueError, match="name one year's folder"):
        read("mediaeval", lay_out(tmp_path, {"2015/testset/tweets.txt": posts, "2016/devset/posts.txt": posts}))


def test_a_packed_rar_stops_until_its_pictures_are_there(tmp_path):
    posts = organisers_file((1, "fire_1", "fake"), (2, "clip_1", "fake"))
    lay_out(tmp_path, {"devset/tweets.txt": posts, "devset/DevSet_Images.rar": "Rar!"})
    with pytest.raises(ValueError, match=r"unpack .*DevSet_Images\.rar"):
        read("mediaeval", tmp_path)
    lay_out(tmp_path, {"devset/Fire/fire_1.jpg": None})
    assert read_benchmark("mediaeval", tmp_path).notes == {MISSING_NOTE: 1}


@pytest.mark.parametrize("member", ["rumor_images/b.jpg", "train_origin.csv"])
def test_a_zip_stops_only_if_it_has_a_missing_picture(tmp_path, member):
    files = {"train_origin.csv": "image_id,content,label\na.jpg,甲,1\nb.jpg,乙,1\n", "rumor_images/a.jpg": None}
    with zipfile.ZipFile(lay_out(tmp_path, files) / "part2.zip", "w") as archive:
        archive.writestr(member, "")
    if member.endswith(".jpg"):
        with pytest.raises(ValueError, match=r"unpack .*part2\.zip"):
            read("weibo", tmp_path)
    else:
        assert read_benchmark("weibo", tmp_path).notes == {MISSING_NOTE: 1}


def test_an_image_folder_with_only_an_archive_says_to_unpack_it(tmp_path):
    lay_out(tmp_path, {"weibo_train.csv": "image_id,text,label\na.jpg,甲,1\n", "images/all.7z": "7z"})
    with pytest.raises(ValueError, match=r"unpack .*all\.7z"):
        read("weibo", tmp_path)


@pytest.mark.parametrize("source", BENCHMARKS)
def test_a_missing_benchmark_says_where_to_get_it(tmp_path, source):
    with pytest.raises(FileNotFoundError, match=r"was not found.*https://"):
        read(source, tmp_path / "absent")
    lay_out(tmp_path, {"download.tar.bz2": "BZh", "train.pkl": "never opened"})
    for path in (tmp_path, tmp_path / "download.tar.bz2"):
        with pytest.raises(FileNotFoundError, match=r"unpack .*download\.tar\.bz2.*https://"):
            read(source, path)
