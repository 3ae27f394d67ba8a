from unittest.mock import Mock

import numpy as np
import pytest
import torch
from helpers import COMPACT, GLPN, metrics_of, picture, sentence, train
from scipy.sparse import lil_array
from scipy.special import logit
from sklearn.feature_extraction.text import TfidfTransformer
from transformers import AutoModel, AutoProcessor, SiglipVisionModel, pipeline

import fake_news_detection  # noqa: F401
from benchmarks.paper_path import score_as_the_papers
from dataset_scripts.storage import read_dataset
from fake_news_detection.training import wording
from modeling_shared.detector.wording import Wording
from modeling_shared.encoders import int16_choice
from modeling_shared.encoders.features import collate
from modeling_shared.encoders.frozen_encoders import run_encoder
from modeling_shared.posts.grams import BUCKETS, count_grams
from modeling_shared.posts.post import Post

POSTS = [
    {"text": sentence(1, True), "image": picture(1, True)},
    {"text": "自来水里被人投毒了 " + sentence(2), "image": None},
    {"text": None, "image": picture(3)},
    {"text": sentence(1, True), "image": picture(3)},
]


@pytest.fixture(scope="module")
def compact_glpn(dataset, tmp_path_factory):
    return train(dataset, tmp_path_factory.mktemp("run") / "glpn", *COMPACT, *GLPN)


@pytest.mark.parametrize("trained", ["compact", "compact_glpn"])
def test_the_pipeline_the_model_and_training_agree(trained, request, dataset):
    folder = request.getfixturevalue(trained)
    model, detect = AutoModel.from_pretrained(folder), pipeline("fake-news-detection", model=str(folder))
    assert set(model.encoders) == {"text", "image"} and model.config.wording_share > 0
    inputs = AutoProcessor.from_pretrained(folder)(text=[p["text"] for p in POSTS], images=[p["image"] for p in POSTS])
    expected = pytest.approx(model(**inputs).logits.softmax(-1)[:, 1].tolist(), abs=1e-5)
    assert [result["fake_probability"] for result in detect(POSTS)] == expected
    assert [detect(post)["fake_probability"] for post in POSTS] == expected
    assert ["wording" in result for result in detect(POSTS)] == [True, True, False, True]

    corpus = read_dataset(str(dataset))
    results = detect([{"text": row.text, "image": row.picture} for row in corpus.split("test")])
    right = [(one["label"] == "fake") == row.label for one, row in zip(results, corpus.split("test"), strict=True)]
    assert np.mean(right) == metrics_of(folder)["test"]["accuracy"] > 0.9


def test_compact_has_three_views_and_reads_wording(compact):
    fake, real = pipeline("fake-news-detection", model=str(compact))([POSTS[0], sentence(7)])
    assert set(fake["views"]) == {"text", "image", "cross"}
    assert fake["wording"]["fake_probability"] > 0.9 > 0.1 > real["wording"]["fake_probability"]


def test_posts_with_a_picture_can_have_a_share_of_their_own(compact):
    detect = pipeline("fake-news-detection", model=str(compact))

    def scores(without, with_picture):
        detect.model.config.update({"wording_share": without, "wording_share_with_picture": with_picture})
        return [result["fake_probability"] for result in detect(POSTS[:2])]

    assert scores(0.8, 0.2) == pytest.approx([scores(0.2, None)[0], scores(0.8, None)[1]])
    assert scores(0.8, 0.2)[0] != pytest.approx(scores(0.8, None)[0])


def test_the_wording_of_a_huge_dataset_is_learned_from_a_sample(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(wording, "MAX_POSTS", 20)
    monkeypatch.setattr(wording, "_fit_regression", fit := Mock(wraps=wording._fit_regression))
    result = pipeline("fake-news-detection", model=str(train(dataset, tmp_path, *COMPACT, "--epochs", 1)))(POSTS[0])
    assert {len(call.args[1]) for call in fit.call_args_list} == {20} and result["wording"]["fake_probability"] > 0.5


def test_a_model_that_reads_no_text_has_no_wording(dataset, tmp_path):
    assert not AutoModel.from_pretrained(train(dataset, tmp_path, *COMPACT, "--views", "image")).config.use_wording


def test_a_compact_student_gives_node_features_and_embeds_whole(dataset, compact, tmp_path):
    folder = train(dataset, tmp_path, *GLPN, "--feature_model", compact, "--embed_encoders")
    assert {path.name for path in (folder / "encoders").iterdir()} == {"text", "image"}
    assert pipeline("fake-news-detection", model=str(folder))(POSTS[0])["label"] == "fake"


def test_wording_equals_scikit_learns_tf_idf():
    grams = [count_grams(text, 5) for text in ("aaaa b", "Aaaa B", "自来水 ferry", "x")]
    assert torch.equal(grams[0], grams[1])
    counts = lil_array((len(grams), BUCKETS))
    for row, (buckets, times) in enumerate(one.T.numpy() for one in grams):
        counts[row, buckets] = times
    tf_idf, model = TfidfTransformer(sublinear_tf=True).fit(counts), Wording()
    model.idf.copy_(torch.from_numpy(tf_idf.idf_))
    model.weight.normal_(generator=torch.Generator().manual_seed(0))
    margins = model(collate([{"wording": one} for one in grams] + [{}])["wording"])
    assert margins.tolist() == pytest.approx(
        [*tf_idf.transform(counts) @ model.weight.numpy(), np.nan], abs=1e-5, nan_ok=True
    )


def test_the_hash_of_an_n_gram_never_changes():
    assert (
        count_grams("é", 3).tolist()
        == count_grams("é", 5).tolist()
        == [[10428, 1], [40731, 1], [52803, 1], [79713, 1], [216668, 2]]
    )


@torch.no_grad()
def test_the_tower_at_its_own_size_is_siglip(hub):
    tower, pixels = SiglipVisionModel.from_pretrained("tiny/wide"), torch.randn(2, 3, 32, 32)
    for parameter in tower.head.parameters():  # Its biases start at zero.
        parameter.normal_(std=0.2)
    plain, ours = tower(pixels), run_encoder(tower, "image", {"pixel_values": pixels})
    torch.testing.assert_close(ours, torch.cat([plain.pooler_output[:, None], plain.last_hidden_state], dim=1))


def test_the_fast_path_is_the_plain_one(dataset, tmp_path, monkeypatch):
    """With encoders that are wide enough for int16 to run."""
    pytest.importorskip("numba")
    encoders = ["--text_encoder", "tiny/bert-256", "--image_encoder", "tiny/siglip-256", "--image_size", 32]
    detect = pipeline("fake-news-detection", model=str(train(dataset, tmp_path, *COMPACT, *encoders, "--epochs", 1)))
    posts = [{"text": sentence(n, n % 2), "image": picture(n, n % 3 == 0)} for n in range(8)]
    plain = logit(score_as_the_papers(detect.model, [Post.of(**post) for post in posts]))

    kernels = int16_choice.load_kernels()
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    monkeypatch.setattr(kernels, "int16_linear", int16_linear := Mock(wraps=kernels.int16_linear))
    fast = logit([result["fake_probability"] for result in detect(posts)])
    assert int16_linear.call_count >= 12 and plain.std() > 0.1
    assert fast == pytest.approx(plain, abs=0.005)


def test_a_large_jpeg_scores_nearly_as_its_full_pixels(compact, tmp_path):
    large = picture(4, size=(2800, 2100))
    large.save(tmp_path / "large.jpg", quality=95)
    small, full = pipeline("fake-news-detection", model=str(compact))(
        [{"image": tmp_path / "large.jpg"}, {"image": large}]
    )
    assert small["fake_probability"] == pytest.approx(full["fake_probability"], abs=0.005)
