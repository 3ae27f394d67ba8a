import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from conftest import HOME
from helpers import metrics_of, picture, train, train_arguments
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from tiny_models import commit_of
from transformers import AutoModel, AutoProcessor, pipeline

from dataset_scripts import pinning
from fake_news_detection import Memory
from modeling_shared.saving.bundling import bundle

POST = {"text": "secret ferry report", "image": picture(5)}

WITHOUT_THE_PACKAGE = """
import sys
for name in ("fake_news_detection", "modeling_shared", "modeling_llm_mrd", "modeling_glpn", "dataset_scripts",
             "fake_news_memory", "pillow_heif", "datasets", "sentence_transformers", "faiss", "cv2"):
    sys.modules[name] = None
from transformers import AutoModel, AutoProcessor, pipeline

folder, image, again = sys.argv[1:]
post = {"text": "secret ferry report", "image": image}
model = AutoModel.from_pretrained(folder, trust_remote_code=True)
processor = AutoProcessor.from_pretrained(folder, trust_remote_code=True)
print(model(**processor(text=[post["text"]], images=[image], return_tensors="pt")).logits.softmax(-1)[0, 1].item())
detect = pipeline("fake-news-detection", model=folder, trust_remote_code=True)
good, bad = detect([post, {"text": "ferry", "image": b"junk"}])
assert "not a picture" in bad["error"]
print(good["fake_probability"])
try:
    detect(post, memory="desk")
    sys.exit("a memory was opened without the package")
except ImportError as error:
    assert "needs the fake-news-detection package" in str(error)
detect.save_pretrained(again)
print(pipeline(model=again, trust_remote_code=True)(post)["fake_probability"])
"""


def score(folder):
    return pipeline("fake-news-detection", model=str(folder))(POST)["fake_probability"]


def snapshot(repo):
    return HOME / "hub" / f"models--{repo.replace('/', '--')}" / "snapshots" / commit_of(repo)


@pytest.mark.parametrize("trained", ["compact", "glpn"])
def test_a_checkpoint_scores_the_same_without_the_package(trained, request, tmp_path):
    checkpoint = request.getfixturevalue(trained)
    POST["image"].save(tmp_path / "a.png")
    command = [sys.executable, "-c", WITHOUT_THE_PACKAGE, checkpoint, "a.png", "again"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert list(map(float, run.stdout.split())) == pytest.approx([score(checkpoint)] * 3, abs=1e-5)
    assert score(tmp_path / "again") == score(checkpoint)


WITH_THE_PACKAGE_NOT_IMPORTED = """
import sys
from transformers import pipeline

detect = pipeline("fake-news-detection", model=sys.argv[1], trust_remote_code=True, memory="desk")
assert type(detect).__module__.startswith("transformers_modules")
print(detect({"text": sys.argv[2], "image": "a.png"})["evidence"][0]["id"])
"""


def test_a_checkpoints_own_code_uses_the_installed_memory(compact, tmp_path):
    POST["image"].save(tmp_path / "a.png")
    Memory(tmp_path / "desk").add({"id": "v1", **POST, "label": "fake"})
    command = [sys.executable, "-c", WITH_THE_PACKAGE_NOT_IMPORTED, compact, POST["text"]]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout == "v1\n", run.stderr


def test_two_things_that_would_get_one_name_are_an_error(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "modeling_one.py").write_text("LIMIT = 1\nOTHER = 2\n")
    (tmp_path / "modeling_two.py").write_text("from modeling_one import OTHER\nLIMIT = OTHER\n")
    with pytest.raises(ValueError, match="would share the name LIMIT"):
        bundle(["modeling_two"])


def test_saving_over_a_checkpoint_of_many_files_leaves_none_of_them(detect, tmp_path):
    detect.save_pretrained(tmp_path)
    (tmp_path / "modeling_llm_mrd.py").write_text("from .views import TokenView\n")
    (tmp_path / "views.py").touch()
    (tmp_path / "losses.py").write_text("mine")
    detect.save_pretrained(tmp_path)
    assert sorted(file.name for file in tmp_path.glob("*.py")) == ["losses.py", "modeling_llm_mrd.py"]


def test_a_checkpoint_is_safetensors_with_encoders_by_reference(checkpoint):
    assert {file.suffix for file in checkpoint.iterdir()} == {".json", ".md", ".py", ".safetensors"}
    assert not any(key.startswith("encoders.") for key in load_file(checkpoint / "model.safetensors"))
    config = json.loads((checkpoint / "config.json").read_text())
    assert (config["format_version"], config["encoders"]["text"]["revision"]) == (4, commit_of("tiny/bert"))


def test_the_pipeline_saves_whole_even_over_itself(detect, tmp_path):
    detect.save_pretrained(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    AutoModel.from_pretrained(tmp_path).save_pretrained(tmp_path)
    assert score(tmp_path) == detect(POST)["fake_probability"]
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_embedded_encoders_need_no_hub(detect, tmp_path):
    detect.model.save_pretrained(tmp_path / "a", embed_encoders=True)
    model = AutoModel.from_pretrained(tmp_path / "a", cache_dir=tmp_path / "empty")
    model.save_pretrained(tmp_path / "a")
    processor = AutoProcessor.from_pretrained(tmp_path / "a", cache_dir=tmp_path / "empty")
    logits = AutoModel.from_pretrained(tmp_path / "a")(**processor(text=POST["text"], images=POST["image"])).logits
    assert logits.softmax(-1)[0, 1].item() == pytest.approx(detect(POST)["fake_probability"], abs=1e-6)

    shutil.rmtree(tmp_path / "a" / "encoders" / "clip")
    with pytest.raises(OSError, match="cannot load the clip encoder"):
        AutoModel.from_pretrained(tmp_path / "a")


def test_an_encoder_from_a_folder_is_embedded_and_its_path_is_not(dataset, tmp_path):
    folder = shutil.copytree(snapshot("tiny/bert"), tmp_path / "private" / "bert")
    output = train(dataset, tmp_path / "run", "--text_encoder", folder)
    shutil.rmtree(folder)
    assert score(output) == pytest.approx(score(train(dataset, tmp_path / "by-reference")), abs=1e-6)
    assert not any(b"private" in file.read_bytes() for file in output.rglob("*.json"))
    assert metrics_of(output)["test"]["n"] > 0


@pytest.mark.parametrize(("file", "key"), [(".", "classifier.weight"), ("encoders/text", "embeddings.LayerNorm")])
def test_a_missing_weight_is_an_error_not_a_random_tensor(detect, tmp_path, file, key):
    detect.model.save_pretrained(tmp_path, embed_encoders=True)
    weights = tmp_path / file / "model.safetensors"
    save_file({k: v.clone() for k, v in load_file(weights).items() if not k.startswith(key)}, weights, {"format": "pt"})
    with pytest.raises(OSError, match=f"lacks . weights, such as {key}"):
        AutoModel.from_pretrained(tmp_path)


def test_a_cut_checkpoint_is_a_clear_error(checkpoint, tmp_path):
    weights = shutil.copytree(checkpoint, tmp_path / "cut") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(OSError, match="damaged"):
        AutoModel.from_pretrained(tmp_path / "cut")


def test_loaded_values_are_the_saved_ones_and_encoders_stay_frozen(checkpoint):
    model = AutoModel.from_pretrained(checkpoint).train()
    torch.testing.assert_close(model.trained_state(), load_file(checkpoint / "model.safetensors"), rtol=0, atol=0)
    assert not any(module.training for module in model.encoders.modules())
    assert not any(parameter.requires_grad for parameter in model.encoders.parameters())


def test_a_bf16_model_takes_the_processors_inputs(checkpoint):
    detect = pipeline("fake-news-detection", model=str(checkpoint), dtype=torch.bfloat16)
    assert detect.model.encoders.load("image").dtype == torch.bfloat16
    assert detect(POST)["fake_probability"] == pytest.approx(score(checkpoint), abs=0.1)


def test_a_repo_of_pickles_is_pinned_to_the_hubs_conversion_of_it_offline_too(tmp_path, monkeypatch):
    histories = {"refs/pr/1": ["stale", "older"]}
    api = SimpleNamespace(
        list_repo_files=lambda repo, revision: ["pytorch_model.bin"],
        get_repo_discussions=lambda repo, author, discussion_type: [
            SimpleNamespace(git_reference=r) for r in histories
        ],
        list_repo_commits=lambda repo, revision: [SimpleNamespace(commit_id=commit) for commit in histories[revision]],
    )
    monkeypatch.setattr(pinning, "HfApi", lambda: api)
    monkeypatch.setattr(pinning, "hf_hub_download", lambda repo, file, revision: tmp_path / "snapshots/pickles" / file)
    monkeypatch.setattr(pinning, "is_offline_mode", lambda: False)
    with pytest.raises(OSError, match="pickles are not loaded"):
        pinning.pin_model("maker/clip")
    histories["refs/pr/2"] = ["converted", "pickles"]
    assert pinning.pin_model("maker/clip")[1] == "converted"
    histories.clear()
    monkeypatch.setattr(pinning, "is_offline_mode", lambda: True)
    assert pinning.pin_model("maker/clip")[1] == "converted"


def unfreeze_and_step(model):
    model.encoders.requires_grad_(True)
    model(**model.processor(POST["text"], POST["image"]), labels=torch.tensor([1])).logits[0, 1].backward()
    torch.optim.Adam(model.encoders["text"].parameters(), lr=0.05).step()
    return model


def merge_lora(model):
    config = LoraConfig(target_modules=r"encoders\.text\..*\.(query|value)", init_lora_weights=False, lora_alpha=64)
    return get_peft_model(model, config).merge_and_unload()


@pytest.mark.parametrize("tune", [unfreeze_and_step, merge_lora])
def test_a_tuned_encoder_is_saved_and_the_others_stay_references(checkpoint, tmp_path, tune):
    model = tune(AutoModel.from_pretrained(checkpoint)).eval()
    expected = model(**model.processor(POST["text"], POST["image"])).logits.diff().item()
    untuned = AutoModel.from_pretrained(checkpoint)
    assert abs(untuned(**untuned.processor(POST["text"], POST["image"])).logits.diff().item() - expected) > 0.01
    for _ in range(2):
        model.save_pretrained(tmp_path)
        model = AutoModel.from_pretrained(tmp_path)
        assert model(**model.processor(POST["text"], POST["image"])).logits.diff().item() == pytest.approx(
            expected, abs=1e-4
        )
    assert [folder.name for folder in (tmp_path / "encoders").iterdir()] == ["text"]
    assert model.config.encoders["text"]["revision"] != commit_of("tiny/bert")


def test_adapters_that_are_not_merged_are_refused(checkpoint, tmp_path):
    model = AutoModel.from_pretrained(checkpoint)
    get_peft_model(model, LoraConfig(target_modules=["value"]))
    with pytest.raises(ValueError, match="merge_and_unload"):
        model.save_pretrained(tmp_path)


@pytest.mark.parametrize("name", ["modeling_llm_mrd.py", "metrics.json", "model.safetensors", "config.json"])
def test_training_refuses_to_replace_a_users_file(dataset, tmp_path, cli, name):
    (tmp_path / name).write_text("mine")
    assert name in cli("train", *train_arguments(dataset, tmp_path), code=1).err
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {name: "mine"}


def test_saving_replaces_our_own_files_and_no_others(checkpoint, glpn, tmp_path):
    model = AutoModel.from_pretrained(checkpoint)
    (tmp_path / "processor_config.json").write_text("mine")
    for part in (model, model.processor):
        with pytest.raises(ValueError, match=r"processor_config\.json"):
            part.save_pretrained(tmp_path)
    mine = tmp_path / "encoders" / "text" / "notes.py"
    mine.parent.mkdir(parents=True)
    (tmp_path / "processor_config.json").rename(mine)
    AutoModel.from_pretrained(glpn).save_pretrained(tmp_path)
    model.save_pretrained(tmp_path)
    assert mine.read_text() == "mine" and not (tmp_path / "modeling_glpn.py").exists()
    assert (tmp_path / "model.safetensors").stat().st_mode == mine.stat().st_mode
