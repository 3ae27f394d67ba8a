"""Relations that need the pretrained encoder and inference model. The texts are model-written."""

import json
import subprocess
import sys

import pytest
from conftest import REAL_ENVIRONMENT

FAKES = {
    "ferry": "Ferry tickets contain a chip that records your conversations",
    "garlic": "Eating raw garlic every night cures diabetes in two weeks",
    "bridge": "The harbour bridge in Lisbon collapsed this morning",
}
POSTS = {
    "Diabetes is cured within a fortnight if you eat garlic raw each night": ("garlic", "repeats"),
    "Manger de l'ail cru chaque soir guérit le diabète en deux semaines": ("garlic", "repeats"),
    "每天晚上吃生大蒜两周就能治愈糖尿病": ("garlic", "repeats"),
    "Good morning to you all. " * 30 + f"\n{FAKES['bridge']}": ("bridge", "repeats"),
    "Engineers refute the theory that ferry tickets contain a chip that records your conversations": (
        "ferry",
        "disputes",
    ),
    "Eating raw garlic every night does not cure diabetes in two weeks": ("garlic", "disputes"),
    "Es falso: el puente del puerto de Lisboa se derrumbó esta mañana": ("bridge", "disputes"),
    "The harbour bridge in Sydney collapsed this morning": ("bridge", "differs"),
    "Our choir sings at the town hall on Friday": None,
}
MATCH = """
import json, sys
from fake_news_memory.memory import Memory

fakes, posts = json.load(sys.stdin)
memory = Memory(sys.argv[1])
memory.add({"id": id, "text": text, "label": "fake"} for id, text in fakes.items())
json.dump([memory.match(post) for post in posts], sys.stdout)
"""


@pytest.mark.real_models
def test_rewordings_translations_debunks_and_changed_facts(tmp_path, pytestconfig):
    command = [sys.executable, "-c", MATCH, tmp_path]
    given = json.dumps([FAKES, list(POSTS)])
    run = subprocess.run(
        command, input=given, env=REAL_ENVIRONMENT, cwd=pytestconfig.rootpath, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    best = [(evidence[0]["id"], evidence[0]["relation"]) if evidence else None for evidence in json.loads(run.stdout)]
    assert dict(zip(POSTS, best, strict=True)) == POSTS
