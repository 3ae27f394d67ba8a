import os

import pytest
import torch
from helpers import encoded, picture, sentence
from transformers import AutoModel

from fake_news_detection.feature_cache import CachedFeatureStore, FeatureCache
from modeling_shared.encoders.feature_store import REMEMBERED_BYTES, FeatureStore
from modeling_shared.posts.post import Post

POSTS = [Post.of(sentence(i % 3), encoded(picture(i % 2))) for i in range(6)]


@pytest.fixture
def model(checkpoint):
    return AutoModel.from_pretrained(checkpoint)


def load(model, cache):
    """The store, and the names of the features that had to be encoded, once for each text or picture."""
    store = CachedFeatureStore(model, cache)
    keep = store.keep
    seen = []

    def record_and_keep(name, tensors):
        seen.extend([name] * len(tensors))
        keep(name, tensors)

    store.keep = record_and_keep
    store.load(POSTS)
    return store, sorted(seen)


def test_each_input_is_encoded_once_and_read_back_in_fp16(model, tmp_path):
    assert len(load(model, FeatureCache(tmp_path))[1]) == 2 * 3 + 2 * 2
    store, again = load(model, FeatureCache(tmp_path))
    assert again == []
    plain = FeatureStore(model)
    plain.fill(POSTS)
    torch.testing.assert_close(store.features(POSTS[0]), {k: v.half() for k, v in plain.features(POSTS[0]).items()})


def test_another_revision_or_preprocessing_is_not_served_old_features(model, tmp_path):
    load(model, FeatureCache(tmp_path))
    model.config.encoders["image"]["revision"] = "newer"
    assert load(model, FeatureCache(tmp_path))[1] == ["image"] * 2
    model.processor.max_text_tokens = 8
    assert load(model, FeatureCache(tmp_path))[1] == ["text"] * 3


def test_a_cut_shard_is_encoded_again(model, tmp_path):
    load(model, FeatureCache(tmp_path))
    shard = next(tmp_path.glob("text-*/*.features"))
    shard.write_bytes(shard.read_bytes()[:-10])
    assert load(model, FeatureCache(tmp_path))[1] == ["text"] * 3


def test_the_cap_evicts_the_least_recently_used_and_clear_spares_other_files(tmp_path, cli):
    cache = FeatureCache(tmp_path, max_gb=5e-6)
    for key in "abc":
        cache.write(key, {key: torch.ones(1000)})
    for shard in tmp_path.glob("*/*.features"):
        os.utime(shard, (0, ord(shard.parent.name)))
    held = cache.read("a", {"a"})
    cache.trim()
    assert [key for key in "abc" if cache.read(key, {key})] == ["a", "c"]

    (tmp_path / "a" / "mine.txt").write_text("mine")
    assert "0.00 GB" in cli("cache", "clear", "--cache_dir", tmp_path).out
    assert [file.name for file in tmp_path.rglob("*.*")] == ["mine.txt"]
    assert held["a"].sum() == 1000


def test_a_stream_forgets_old_features(model, monkeypatch):
    store = FeatureStore(model)
    store.fill(POSTS)
    monkeypatch.setitem(REMEMBERED_BYTES, "image", store.features(POSTS[1])["image"].nbytes)
    store.forget_oldest()
    assert list(store.tensors["image"]) == [POSTS[1].picture.digest]
