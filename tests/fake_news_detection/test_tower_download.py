"""Against a server of one file, which can break off, damage it or ignore a range."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from helpers import picture
from safetensors.torch import load_file, save
from transformers import AutoModel, pipeline

from fake_news_detection import tower_download
from modeling_shared.encoders.encoder_sources import tower_folder

TENSORS = {"text_model.a": torch.rand(9000), "vision_model.a": torch.rand(40_000), "vision_model.b": torch.rand(3, 5)}
FILE = save(TENSORS)
REFERENCE = {"repo": "a/b", "revision": "c" * 40, "model_type": "siglip_vision_model"}


class Ranges(BaseHTTPRequestHandler):
    def do_GET(self):
        start, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        content = FILE[start : last + 1]
        fault = self.server.faults.pop() if self.server.faults and len(content) > 1000 else None
        self.send_response(200 if fault == "no ranges" else 206)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        sent = {"cut": content[:100_000], "damaged": content[::-1]}.get(fault, content)
        self.server.sent += len(sent)
        self.wfile.write(sent)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    length = int.from_bytes(FILE[:8], "little")
    header, start, end = tower_download._tower_header(json.loads(FILE[8 : 8 + length]))
    digest = hashlib.sha256(header + FILE[8 + length :][start:end]).hexdigest()
    (tmp_path / "config.json").write_text("{}")
    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        server.faults, server.sent = [], 0
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(tower_download, "DIGESTS", {f"a/b@{'c' * 40}": digest})
        monkeypatch.setattr(tower_download, "hf_hub_url", lambda *_, **__: f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(tower_download, "hf_hub_download", lambda *_, **__: tmp_path / "config.json")
        monkeypatch.setattr(tower_download.constants, "HF_HUB_OFFLINE", False)
        yield server
        server.shutdown()


def test_only_the_tower_is_fetched_and_a_broken_download_goes_on(server, tmp_path):
    server.faults = ["cut"]
    with pytest.raises(OSError, match="run it again to go on"):
        tower_download.download_tower(REFERENCE, {"cache_dir": tmp_path})
    assert tower_download.download_tower(REFERENCE, {"cache_dir": tmp_path})
    folder = tower_folder(REFERENCE, {"cache_dir": tmp_path})
    stored = load_file(folder / "model.safetensors")
    assert stored.keys() == {"vision_model.a", "vision_model.b"} and all(stored[k].equal(TENSORS[k]) for k in stored)
    assert server.sent < 162_000


def test_a_damaged_download_is_not_kept(server, tmp_path):
    server.faults = ["damaged"]
    with pytest.raises(OSError, match="damaged"):
        tower_download.download_tower(REFERENCE, {"cache_dir": tmp_path})
    assert tower_download.download_tower(REFERENCE, {"cache_dir": tmp_path})


def test_the_whole_file_serves_where_there_are_no_ranges_or_no_digest(server, tmp_path):
    server.faults = ["no ranges"]
    assert tower_download.download_tower(REFERENCE, {"cache_dir": tmp_path}) is False
    assert tower_download.download_tower(REFERENCE | {"repo": "other/one"}, {"cache_dir": tmp_path}) is False


def test_a_pipeline_loads_the_picture_encoder_for_the_first_picture(compact):
    detect = pipeline("fake-news-detection", model=str(compact))
    detect("a post")
    assert set(detect.model.encoders) == {"text"}
    result = detect({"image": picture(1)})
    expected = AutoModel.from_pretrained(compact)(images=picture(1)).logits.softmax(-1)[0, 1]
    assert result["fake_probability"] == pytest.approx(expected.item(), abs=1e-5)
