"""Against `transformers serve` with SmolVLM-256M, which is downloaded (0.5 GB) into the usual cache."""

import json
import socket
import subprocess
import sys
import time

import httpx2
import pytest
from conftest import REAL_ENVIRONMENT
from helpers import EMBEDDER, write_csv
from PIL import Image

from dataset_scripts.storage import read_dataset

pytestmark = pytest.mark.real_models

DOWNLOAD = """
from huggingface_hub import snapshot_download
print(snapshot_download("HuggingFaceTB/SmolVLM-256M-Instruct", allow_patterns=["*.json", "*.txt", "model.safetensors"]))
"""


@pytest.fixture
def served(tmp_path):
    """(model name, base URL), for a copy of the model that reads a picture as one tile, not 17."""
    download = subprocess.run([sys.executable, "-c", DOWNLOAD], env=REAL_ENVIRONMENT, capture_output=True, text=True)
    if download.returncode:
        pytest.skip(f"SmolVLM cannot be downloaded: {download.stderr[-200:]}")
    model = tmp_path / "smolvlm"
    model.mkdir()
    for file in (tmp_path / download.stdout.strip()).iterdir():
        if file.name == "preprocessor_config.json":
            (model / file.name).write_text(json.dumps({**json.loads(file.read_text()), "do_image_splitting": False}))
        else:
            (model / file.name).symlink_to(file)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    serve = ["serve", model, "--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    with (tmp_path / "log").open("w") as log:
        server = subprocess.Popen(
            [sys.executable, "-m", "transformers.cli.transformers", *serve], stdout=log, stderr=log
        )
    try:
        deadline = time.monotonic() + 180
        while not is_up(port):
            assert server.poll() is None and time.monotonic() < deadline, (tmp_path / "log").read_text()
            time.sleep(0.5)
        yield model, f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


def is_up(port):
    try:
        return httpx2.get(f"http://127.0.0.1:{port}/health").is_success
    except httpx2.TransportError:
        return False


def test_a_real_server_sees_the_picture_and_its_faults_are_reported(served, hub, cli, tmp_path):
    model, url = served
    Image.new("RGB", (64, 64), "red").save(tmp_path / "a.png")
    table = write_csv(tmp_path / "a.csv", [{"text": "A shark swims down the high street", "image": "a.png"}])
    data = tmp_path / "data"
    cli("prepare", "table", table, "--output", data)
    (tmp_path / "own.toml").write_text('image = "Describe this image in detail, starting with its colour."')
    annotate = ["annotate", data, "--base-url", url, "--embedder", EMBEDDER, "--max-tokens", 16, "--teacher"]

    assert "3 questions answered now" in cli(*annotate, model, "--prompts", tmp_path / "own.toml").out
    assert "red" in read_dataset(data).rows[0].columns["image_reasoning"].lower()
    assert "1 questions answered now" in cli(*annotate, model, "--task", "verdict").out
    assert "HTTP 4" in cli(*annotate, "another-model", "--task", "verdict", code=1).err
