import itertools

import datasets
import pandas as pd
import pytest
import torch
from helpers import encoded, picture, sentence, train, write_posts
from transformers import AutoModel, AutoProcessor, pipeline

from benchmarks.paper_path import score_as_the_papers
from fake_news_detection import PostError
from modeling_shared.encoders.frozen_encoders import FrozenEncoders
from modeling_shared.posts.post import Post, clean_text

POSTS = [
    {"id": "a", "text": sentence(1, fake=True), "image": encoded(picture(1, fake=True))},
    {"id": "b", "text": sentence(2) * 5, "image": encoded(picture(2))},
    {"id": "c", "text": "ferry", "image": None},
    {"id": "d", "text": "", "image": encoded(picture(2))},
]


def scores(results):
    return pytest.approx([result["fake_probability"] for result in results], abs=1e-5)


def test_a_result_has_the_designs_keys(detect):
    result = detect(POSTS[0])
    assert " ".join(result) == "id label score fake_probability unsure unsure_reason unfamiliar views evidence warnings"
    assert (result["label"], result["score"]) == ("fake", result["fake_probability"])
    assert list(result["views"]) == ["text", "image", "cross"]
    for share in ("fusion_share", "calibration_share"):
        assert sum(view[share] for view in result["views"].values()) == pytest.approx(1)
    real = detect(POSTS[1])
    assert (real["label"], real["score"]) == ("real", 1 - real["fake_probability"])


def test_a_post_scores_the_same_twice_alone_and_in_any_batch(detect):
    together = detect(POSTS)
    assert together == detect(POSTS)
    assert [detect(post)["fake_probability"] for post in POSTS] == scores(together)
    assert [result["fake_probability"] for result in detect(POSTS[::-1], batch_size=3)] == scores(together[::-1])


def test_the_picture_and_its_layout_change_the_score(detect):
    images = [picture(1), picture(2), picture(1).rotate(180)]
    assert len({detect({"text": "ferry", "image": image})["fake_probability"] for image in images}) == 3


def test_the_model_and_the_papers_path_agree_with_the_pipeline(detect, checkpoint):
    model, processor = AutoModel.from_pretrained(checkpoint), AutoProcessor.from_pretrained(checkpoint)
    inputs = processor(
        text=[post["text"] for post in POSTS], images=[post["image"] for post in POSTS], return_tensors="pt"
    )
    output = model(**inputs, labels=torch.tensor([1, 0, 0, 0]))
    assert output.logits.softmax(-1)[:, 1].tolist() == scores(detect(POSTS))
    assert output.loss.requires_grad
    assert score_as_the_papers(model, [Post.of(post["text"], post["image"]) for post in POSTS[:2]]) == scores(
        detect(POSTS[:2])
    )


@pytest.mark.parametrize(("preset", "clip"), [("paper-en", "tiny/clip"), ("paper-zh", "tiny/chinese-clip")])
def test_the_papers_encoders_train_and_ignore_padding(dataset, tmp_path, preset, clip):
    detect = pipeline("fake-news-detection", model=train(dataset, tmp_path, "--preset", preset, "--clip_encoder", clip))
    assert detect.model.config.label_smoothing == 0
    posts = [Post.of(post["text"], post["image"]) for post in POSTS[:2]]
    assert score_as_the_papers(detect.model, posts) == scores(detect(POSTS[:2]))
    assert detect({"text": "ferry", "image": picture(1, size=(1, 30_000))})["label"]


def test_every_kind_of_collection_gives_the_same_results_in_order(detect):
    expected = detect(POSTS)
    table = datasets.Dataset.from_list(POSTS).cast_column("image", datasets.Image())
    for inputs in (tuple(POSTS), iter(POSTS), table, table.to_iterable_dataset(), pd.DataFrame(POSTS)):
        assert list(detect(inputs)) == expected
    assert detect([]) == []
    frame = pd.DataFrame(POSTS).rename(columns=str.title)
    assert detect(frame) == expected and detect(frame.iloc[0]) == detect(POSTS[0])
    assert (
        detect("ferry")["fake_probability"]
        == detect({"text": "ferry", "role": "x", "content": "y"})["fake_probability"]
    )


def test_an_endless_stream_is_scored_lazily(detect):
    assert len(list(itertools.islice(detect(itertools.repeat("ferry"), batch_size=2), 5))) == 5


def test_a_path_bytes_and_a_pil_image_are_one_picture(detect, tmp_path):
    picture(3).save(path := tmp_path / "a.png")
    results = detect([{"image": image} for image in (path, str(path), path.read_bytes(), picture(3))])
    assert [results[0]["fake_probability"]] * 4 == scores(results)


def test_a_repeated_picture_is_encoded_once(detect, monkeypatch):
    seen, encode = [], FrozenEncoders.encode
    monkeypatch.setattr(FrozenEncoders, "encode", lambda *args: seen.extend([args[1]] * len(args[2])) or encode(*args))
    detect([{"text": sentence(i % 3), "image": POSTS[0]["image"]} for i in range(9)], batch_size=2)
    assert sorted(seen) == ["clip_image", *["clip_text"] * 3, "image", *["text"] * 3]


def test_a_missing_modality_is_masked_and_said(detect):
    text_only, image_only = detect(POSTS[2:])
    assert (list(text_only["views"]), text_only["warnings"]) == (["text"], [])
    assert (list(image_only["views"]), image_only["warnings"]) == (["image"], ["no text: scored without it"])


def test_a_long_text_is_cut_for_each_encoder_with_a_warning(detect):
    assert detect({"text": "ferry " * 5000, "image": picture(1)})["warnings"] == [
        "text truncated to 197 tokens for the text encoder",
        "text truncated to 64 tokens for the clip encoder",
    ]


@pytest.mark.parametrize(
    ("post", "message"),
    [
        ({"text": " ", "image": None}, "no image and no text"),
        ("https://t.co/abc", "besides links"),
        ({"text": "a", "image": "nowhere.png"}, "nowhere.png was not found"),
        ({"text": "a", "image": encoded(picture(1), "JPEG")[:-200]}, "damaged"),
        ({"text": "a", "image": "http://127.0.0.1:9/a.png"}, "not fetched"),
        ({"text": "a" * 100_001}, "the limit is 100,000"),
        ({"text": 7}, "must be a string"),
        ({"body": "a"}, "a post is a string"),
    ],
)
def test_a_bad_post_raises_alone_and_costs_only_itself_in_a_batch(detect, post, message):
    with pytest.raises(PostError, match=message):
        detect(post)
    before, bad, after = detect([POSTS[0], post, POSTS[1]])
    assert bad["label"] is None and message in bad["error"]
    assert [before, after] == detect(POSTS[:2])


def test_the_processor_names_a_bad_post(detect):
    with pytest.raises(PostError, match="post 1: the post has no image"):
        detect.model.processor(text=["a", None], images=[None, None])
    with pytest.raises(PostError, match="post 1: the image is not a picture"):
        detect.model.processor(text=["a", "b"], images=[None, b"junk"])
    with pytest.raises(ValueError, match="2 texts and 1 images"):
        detect.model.processor(text=["a", "b"], images=[None])


def test_cleaning_and_tokenizing(detect):
    assert clean_text("a &amp; b\\nc\u00a0 http://t.co/x你好 e\u0301 \ud83d") == "a & b c 你好 é ?"
    processor = detect.model.processor
    assert processor(text="a [SEP] b")["input_ids"][0].tolist().count(3) == 1
    upper, lower = (processor(text=text)["clip_input_ids"] for text in ("FERRY", "ferry"))
    assert torch.equal(upper, lower) and upper.shape == (1, 64)


def test_a_dataset_with_no_pictures_needs_no_image_encoder(hub, cli, tmp_path):
    cli("prepare", "table", write_posts(tmp_path, pictures=False)[0], "--output", tmp_path / "data")
    absent = ["--image_encoder", "no/such", "--clip_encoder", "no/such"]
    detect = pipeline("fake-news-detection", model=train(tmp_path / "data", tmp_path / "run", *absent))
    assert list(detect.model.encoders) == ["text"]
    with_picture, without, picture_only = detect([POSTS[0], POSTS[0]["text"], POSTS[3]])
    assert with_picture["fake_probability"] == pytest.approx(without["fake_probability"])
    assert "ignores the image" in with_picture["warnings"][0] and not without["warnings"]
    assert "no text" in picture_only["error"]
