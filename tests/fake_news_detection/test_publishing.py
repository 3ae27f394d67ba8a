import json
import re
import shutil

import pytest
from helpers import COMPACT, metrics_of, picture, python_elsewhere, sentence, train_arguments, write_csv
from huggingface_hub import ModelCard, snapshot_download
from transformers import AutoModel, AutoProcessor, pipeline

from fake_news_detection.checkpoints import load_config
from fake_news_detection.publishing.cards import render_card

TEXT = sentence(1, True)
WITHOUT_THE_PACKAGE = """
import sys
for name in ("fake_news_detection", "modeling_shared", "modeling_llm_mrd", "modeling_glpn", "dataset_scripts", "peft"):
    sys.modules[name] = None
from transformers import pipeline

print(pipeline("fake-news-detection", model="me/detector", trust_remote_code=True)(sys.argv[1])["fake_probability"])
"""


def score(folder):
    return pipeline("fake-news-detection", model=str(folder))(TEXT)["fake_probability"]


def test_a_trained_checkpoint_is_pushed_and_loads_by_id_elsewhere_and_then_offline(online, dataset, tmp_path, cli):
    push = ["--lora_rank", 2, "--lora_epochs", 1, "--push_to_hub", "--hub_model_id", "me/detector"]
    cli("train", *train_arguments(dataset, tmp_path / "run", *COMPACT, *push))
    repo = online.repos["me/detector"]
    assert repo.private and len(repo.commits) == 2 and "adapters/text/adapter_model.safetensors" in repo.files
    for secret in (tmp_path, dataset, "a-made-up-token"):
        assert not any(str(secret).encode() in content for content in repo.files.values())
    results = ModelCard(repo.files["README.md"].decode()).data.eval_results
    on_test = {result.metric_type: result.metric_value for result in results if result.dataset_split == "test"}
    assert on_test["ece"] == round(metrics_of(tmp_path / "run")["test"]["ece"], 4)

    expected = score(tmp_path / "run")
    for offline in (False, True):
        online.requests.clear()
        run = python_elsewhere(tmp_path, online.url, "-c", WITHOUT_THE_PACKAGE, TEXT, offline=offline)
        assert run.returncode == 0, run.stderr
        assert float(run.stdout) == pytest.approx(expected, abs=1e-5) and bool(online.requests) != offline


def test_a_dry_run_says_what_a_graph_holds_and_sends_nothing(online, glpn, cli):
    said = cli("push", glpn, "me/graph", "--dry-run").err
    assert f"embeddings of each of {metrics_of(glpn)['training']['n']} training posts" in said
    assert "private" in said and "model.safetensors" in said
    assert {method for method, _ in online.requests} <= {"HEAD", "GET"} and "me/graph" not in online.repos


def test_other_files_stay_behind_and_stale_ones_go(online, compact, tmp_path, cli):
    folder = shutil.copytree(compact, tmp_path / "run")
    (folder / "posts.csv").write_text("private")
    (folder / "README.md").write_text("# My own card")
    AutoModel.from_pretrained(compact).push_to_hub("me/detector", embed_encoders=True)
    files = online.repos["me/detector"].files
    assert "encoders/text/model.safetensors" in files and "processor_config.json" in files
    files["theirs.txt"] = b""
    cli("push", folder, "me/detector")
    assert not any(name.startswith(("encoders", "posts.csv")) for name in files)
    assert files["README.md"] == b"# My own card" and "theirs.txt" in files


@pytest.mark.parametrize("secret", ["hf_" + "a" * 34, "a-made-up-token", "{home}/posts"])
def test_a_token_or_a_local_path_stops_the_upload(secret, online, compact, tmp_path, cli):
    folder = shutil.copytree(compact, tmp_path / "run")
    (folder / "README.md").write_text(f"Trained with {secret.format(home=folder.home())}")
    assert "README.md holds" in cli("push", folder, "me/detector", code=1).err
    assert "me/detector" not in online.repos


def test_a_public_repo_is_written_to_only_on_request(online, detect, checkpoint, tmp_path, cli):
    detect.push_to_hub("me/open", private=False)
    assert not online.repos["me/open"].private
    assert "--public" in cli("push", checkpoint, "me/open", code=1).err
    with pytest.raises(ValueError, match="is public"):
        detect.save_pretrained(tmp_path, push_to_hub=True, repo_id="me/open")
    assert score(tmp_path) == score(checkpoint) and len(online.repos["me/open"].commits) == 2
    cli("push", checkpoint, "me/open", "--public")
    detect.save_pretrained(tmp_path, push_to_hub=True, repo_id="me/new")
    assert online.repos["me/new"].private and "modeling_llm_mrd.py" in online.repos["me/new"].files


def test_a_dataset_is_pushed_without_its_side_files_and_is_read_by_id(online, own_dataset, compact, tmp_path, cli):
    (own_dataset / "left_out.csv").write_text("private")
    assert "120 posts" in cli("push", own_dataset, "me/posts").err
    assert {name.split("-")[0] for name in online.repos["me/posts"].files} == {
        "README.md",
        "data/train",
        "data/validation",
        "data/test",
    }
    assert json.loads(cli("audit", "me/posts", "--json").out) == json.loads(cli("audit", own_dataset, "--json").out)
    cli("calibrate", "me/posts", "--model", compact, "--output", tmp_path / "calibrated")
    assert metrics_of(tmp_path / "calibrated")["calibration"]["n"] == metrics_of(compact)["validation"]["n"]


def test_a_download_that_breaks_off_is_an_error_and_then_completes_for_offline_use(online, compact, tmp_path, cli):
    cli("push", compact, "me/detector")
    download = ["-m", "fake_news_cli", "download", "me/detector"]
    online.cut = "model.safetensors"
    run = python_elsewhere(tmp_path, online.url, *download)
    assert run.returncode == 1 and "Traceback" not in run.stderr and "again" in run.stderr, run.stderr
    online.cut = None
    assert python_elsewhere(tmp_path, online.url, *download).returncode == 0
    picture(1).save(tmp_path / "a.png")
    table = write_csv(tmp_path / "posts.csv", [{"text": TEXT, "image": ""}, {"text": "", "image": "a.png"}])
    cli(
        "memory",
        "add",
        write_csv(tmp_path / "old.csv", [{"text": "ferry", "label": "real"}]),
        "--memory",
        tmp_path / "m",
    )
    detect = ["-m", "fake_news_cli", "detect", table, "--model", "me/detector", "--memory", "m"]
    run = python_elsewhere(tmp_path, online.url, *detect, offline=True)
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout.splitlines()[0])["fake_probability"] == pytest.approx(score(compact), abs=1e-5)


def test_a_runs_scores_never_describe_other_weights(online, compact, glpn, tmp_path, cli):
    folder = shutil.copytree(compact, tmp_path / "run")
    cli("push", folder, "me/detector")
    AutoModel.from_pretrained(compact).save_pretrained(folder)
    assert metrics_of(folder) == metrics_of(compact)
    AutoModel.from_pretrained(glpn).save_pretrained(folder, push_to_hub=True, repo_id="me/detector")
    for names in (online.repos["me/detector"].files, [path.name for path in folder.iterdir()]):
        assert "model.safetensors" in names and not {"README.md", "metrics.json"} & set(names)


def test_a_processor_is_pushed_privately_and_deletes_nothing(online, compact, cli):
    cli("push", compact, "me/detector")
    for repo in ("me/detector", "me/new"):
        AutoProcessor.from_pretrained(compact).push_to_hub(repo)
    assert online.repos["me/new"].private and "processor_config.json" in online.repos["me/new"].files
    assert {"README.md", "model.safetensors"} <= set(online.repos["me/detector"].files)


def test_a_card_has_no_local_path_and_credits_the_data_of_earlier_weights(compact, dataset, tmp_path, cli):
    encoder = shutil.copytree(snapshot_download("tiny/bert"), tmp_path / "mine")
    cli("train", *train_arguments(dataset, tmp_path / "a", *COMPACT, "--text_encoder", encoder, "--epochs", 1))
    assert str(tmp_path) not in (tmp_path / "a" / "README.md").read_text()
    cli("calibrate", dataset, "--model", tmp_path / "a", "--output", tmp_path / "b")
    cli("train", "--dataset", dataset, "--output", tmp_path / "c", "--init", tmp_path / "b", "--epochs", 1)
    assert "started from: `data`" in (tmp_path / "c" / "README.md").read_text()


def test_a_card_of_the_users_own_outlives_training(compact, dataset, tmp_path, cli):
    (tmp_path / "README.md").write_text("mine")
    cli("calibrate", dataset, "--model", compact, "--output", tmp_path)
    assert (tmp_path / "README.md").read_text() == "mine"


@pytest.mark.parametrize("name", ["微博数据", "my posts"])
def test_any_folder_name_gives_a_dataset_type_that_the_hub_takes(compact, name):
    metrics = metrics_of(compact)
    metrics["training"]["datasets"] = {name: metrics["training"]["datasets"]["data"]}
    result = ModelCard(render_card(load_config(str(compact)), metrics, "mine")).data.eval_results[0]
    assert re.fullmatch(r"\w[\w.-]*", result.dataset_type, re.ASCII) and result.dataset_name == name
