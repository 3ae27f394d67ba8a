import json
import os
import subprocess
import sys

import pytest
import torch
from conftest import REAL_ENVIRONMENT
from helpers import COMPACT, GLPN, metrics_of, picture, sentence, train_arguments
from transformers import pipeline

import fake_news_detection  # noqa: F401

pytestmark = pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="needs PyTorch with CUDA")

# Trains, then scores the posts at each dtype.
SCRIPT = """
import json, sys, torch
if not torch.cuda.is_available():
    sys.exit(77)
from transformers import pipeline
import fake_news_detection
from fake_news_cli.main import main

folder, posts, *arguments = sys.argv[1:]
assert main(["train", *arguments]) == 0
scores = {}
for dtype in ("auto", "float16", "bfloat16"):
    detect = pipeline("fake-news-detection", model=folder, dtype=dtype)
    assert detect.device.type == "cuda"
    scores[dtype] = [result["fake_probability"] for result in detect(json.loads(posts))]
print(json.dumps(scores))
"""


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
@pytest.mark.parametrize("options", [[], [*COMPACT, "--lora_rank", 2], GLPN], ids=["llm-mrd", "lora", "glpn"])
def test_a_gpu_trains_a_checkpoint_that_scores_alike_on_a_cpu(dataset, tmp_path, options, precision):
    picture(1, fake=True).save(tmp_path / "one.png")
    posts = [{"text": sentence(1, True), "image": str(tmp_path / "one.png")}, sentence(2)]
    arguments = train_arguments(dataset, tmp_path / "run", "--epochs", 8, *options, "--mixed_precision", precision)
    hiding = ("CUDA_VISIBLE_DEVICES", "ACCELERATE_USE_CPU")
    environment = {name: value for name, value in os.environ.items() if name not in hiding}
    environment |= {name: REAL_ENVIRONMENT[name] for name in hiding if name in REAL_ENVIRONMENT}
    command = [sys.executable, "-c", SCRIPT, tmp_path / "run", json.dumps(posts), *arguments]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    if run.returncode == 77:
        pytest.skip("needs a GPU")
    assert run.returncode == 0, run.stderr
    assert metrics_of(tmp_path / "run")["test"]["accuracy"] > 0.9
    on_cpu = [one["fake_probability"] for one in pipeline("fake-news-detection", model=str(tmp_path / "run"))(posts)]
    scores = json.loads(run.stdout.splitlines()[-1])
    for dtype, tolerance in {"auto": 0.005, "float16": 0.01, "bfloat16": 0.05}.items():
        assert scores[dtype] == pytest.approx(on_cpu, abs=tolerance), dtype
