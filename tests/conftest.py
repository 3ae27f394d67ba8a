"""Tests run offline, against a Hub cache of tiny random encoders that they build."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

# Handed down, since xdist's workers inherit the changes below.
REAL_ENVIRONMENT = json.loads(os.environ.setdefault("ENVIRONMENT_BEFORE_TESTS", json.dumps(dict(os.environ))))
# The libraries read these when they are imported.
HOME = Path(tempfile.mkdtemp(prefix="fake-news-tests-"))
for name in ("HF_HUB_CACHE", "HF_TOKEN", "FAKE_NEWS_CACHE"):
    os.environ.pop(name, None)
os.environ.update(HF_HOME=str(HOME), HF_HUB_OFFLINE="1", HF_UPDATE_DOWNLOAD_COUNTS="0", ACCELERATE_USE_CPU="true")
# Tolerances are a CPU's. Those of test_cuda.py run in a process that sees the GPU.
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"


def pytest_addoption(parser):
    parser.addoption("--real-models", action="store_true", help="also run the tests that download pretrained models")


def pytest_collection_modifyitems(items):
    """The longest tests start first, so that no worker is left to finish one alone."""
    items.sort(key=lambda item: not item.get_closest_marker("real_models"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_models") and not item.config.getoption("--real-models"):
        pytest.skip("downloads pretrained models; pass --real-models")


def pytest_configure():
    from hypothesis import settings

    settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
    settings.load_profile("quick")


def pytest_unconfigure():
    shutil.rmtree(HOME, ignore_errors=True)


@pytest.fixture(scope="session")
def hub():
    from tiny_models import fill_hub_cache

    fill_hub_cache(HOME / "hub")


@pytest.fixture
def cli(capsys):
    """Run `fake-news` in this process. Returns its output; an unexpected exit code fails the test."""
    from helpers import fake_news

    def run(*arguments, code=0):
        capsys.readouterr()
        actual = fake_news(*arguments)
        output = capsys.readouterr()
        assert actual == code, output.err
        return output

    return run


@pytest.fixture(scope="session")
def dataset(hub, tmp_path_factory):
    """Invented posts in which both the words and the colours tell the label, with a text chain for each."""
    from helpers import EMBEDDER, fake_news, write_csv, write_posts

    folder = tmp_path_factory.mktemp("dataset")
    table, posts = write_posts(folder)
    assert fake_news("prepare", "table", table, "--output", folder / "data") == 0
    chains = write_csv(folder / "chains.csv", [{"id": p["id"], "why": f"it says {p['text']}"} for p in posts])
    arguments = ["--from-file", chains, "--column", "text_reasoning=why", "--embedder", EMBEDDER]
    assert fake_news("annotate", folder / "data", *arguments) == 0
    return folder / "data"


@pytest.fixture
def own_dataset(dataset, tmp_path):
    return Path(shutil.copytree(dataset, tmp_path / "own"))


@pytest.fixture(scope="session")
def checkpoint(dataset, tmp_path_factory):
    from helpers import train

    return train(dataset, tmp_path_factory.mktemp("run") / "mrd", "--epochs", 8)


@pytest.fixture(scope="session")
def glpn(dataset, tmp_path_factory):
    from helpers import GLPN, train

    return train(dataset, tmp_path_factory.mktemp("run") / "glpn", *GLPN)


@pytest.fixture(scope="session")
def compact(dataset, tmp_path_factory):
    from helpers import COMPACT, train

    return train(dataset, tmp_path_factory.mktemp("run") / "compact", *COMPACT)


@pytest.fixture(scope="session")
def detect(checkpoint):
    from transformers import pipeline

    return pipeline("fake-news-detection", model=str(checkpoint), device="cpu")


@pytest.fixture
def online(hub, monkeypatch):
    """A stand-in for the Hub, which this process talks to."""
    from huggingface_hub import constants, hf_api
    from stand_in_hub import stand_in_hub

    with stand_in_hub(HOME / "hub") as server:
        monkeypatch.setenv("HF_TOKEN", "a-made-up-token")
        for name, value in {"ENDPOINT": server.url, "HF_HUB_OFFLINE": False, "HF_HUB_DISABLE_XET": True}.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(hf_api.api, "endpoint", server.url)
        yield server
