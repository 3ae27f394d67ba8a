import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import REAL_ENVIRONMENT
from safetensors.torch import load_file

from fake_news_detection.checkpoints import BUNDLED_FOLDER, load_config, read_metrics
from fake_news_detection.publishing.cards import render_card

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

RUN_EXAMPLES = """
import json, shlex, sys
from fake_news_cli.main import main

for kind, code in json.load(sys.stdin):
    if kind == "python":
        exec(code, {})
    for line in code.splitlines() if kind == "bash" else []:
        program, *arguments = shlex.split(line, comments=True)
        assert program == "fake-news" and main(arguments) == 0, line
"""
THE_BUNDLED_ONE_WORKS = """
import torch
from transformers import pipeline

detect = pipeline("fake-news-detection")
assert detect.model.dtype == torch.float32
rumour, notice, foreign = detect([
    "自来水被人投毒了，快告诉你认识的所有人", "博物馆开设了一个古地图展览", "Die Polizei hat das Gebäude umstellt"
])
assert rumour["fake_probability"] > 0.5 > notice["fake_probability"] and "words" in foreign["unfamiliar"]
repost = detect("RT @a: A shark was seen swimming on a flooded highway in Houston", memory="memory-1")
assert (repost["evidence"][0]["id"], repost["label"], repost["unsure"]) == ("a", "fake", False)
"""


@pytest.mark.real_models
def test_the_examples_run_in_order(tmp_path):
    """Those fenced as `bash` or `python`. Those marked `sh` or `py` need a benchmark, a server, the Hub or minutes."""
    blocks = [one for page in PAGES for one in re.findall(r"```(bash|python)\n(.*?)```", page.read_text(), re.S)]
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.unpack_archive(ROOT / "tests" / "formats" / "memory-1.zip", tmp_path / "memory-1")
    environment = REAL_ENVIRONMENT | {"FAKE_NEWS_CACHE": str(tmp_path / "cache"), "ACCELERATE_USE_CPU": "true"}
    given = json.dumps([*blocks, ("python", THE_BUNDLED_ONE_WORKS)])
    command = [sys.executable, "-c", RUN_EXAMPLES]
    run = subprocess.run(command, input=given, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0 and len(blocks) > 15, run.stderr[-3000:]


def test_links_lead_somewhere():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.M) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], (page, anchor)


def test_the_bundled_checkpoint_is_small_and_holds_no_post():
    assert sum(file.stat().st_size for file in BUNDLED_FOLDER.iterdir()) < 10e6
    parts = {key.split(".")[0] for key in load_file(BUNDLED_FOLDER / "model.safetensors")}
    assert not parts & {"graph", "encoders"}
    metrics = read_metrics("bundled")
    assert "weibo21" not in metrics["training"]["datasets"]
    assert (ROOT / "model_cards" / "bundled.md").read_text() == render_card(load_config("bundled"), metrics, "bundled")
