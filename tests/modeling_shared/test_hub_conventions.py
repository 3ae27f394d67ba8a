"""The calls that Hugging Face's users know by heart."""

import base64
import json
import logging
import multiprocessing
import pickle

import numpy as np
import pytest
import torch
from datasets import Dataset, Image
from helpers import encoded, noise, picture, python_elsewhere, sentence, write_csv
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import (
    AutoModel,
    AutoModelForSequenceClassification,
    AutoProcessor,
    Trainer,
    TrainingArguments,
    pipeline,
)
from transformers.pipelines.pt_utils import KeyDataset

from fake_news_detection import BUNDLED_FOLDER, Memory, PostError

TASK = "fake-news-detection"
TEXTS = [sentence(1, True), sentence(2)]
PNG = encoded(picture(1))
BASE64 = base64.b64encode(PNG).decode()


def posts(count=24):
    """Their labels are the opposite of what the checkpoints learned. Some lack a picture, and two share one."""
    rows = [
        {
            "text": sentence(n, n % 2),
            "image": encoded(picture(n // 4, n % 2)) if n % 3 else None,
            "label": 1 - n % 2,
            "id": n,
        }
        for n in range(500, 500 + count)
    ]
    return Dataset.from_list(rows).cast_column("image", Image())


def probabilities(detect, inputs=TEXTS):
    return [result["fake_probability"] for result in detect(inputs)]


def trainer_of(model, source, folder, **more):
    options = {"learning_rate": 3e-3, "per_device_train_batch_size": 8, "use_cpu": True, "disable_tqdm": True}
    arguments = TrainingArguments(folder, **options, **more)
    seen = []
    given = {
        "processing_class": AutoProcessor.from_pretrained(source),
        "compute_metrics": lambda one: seen.append(one) or {},
    }
    return Trainer(model, arguments, train_dataset=posts(), eval_dataset=posts(10), **given), seen


@pytest.mark.parametrize("name", ["compact", "glpn"])
def test_trainer_fine_tunes_and_its_checkpoint_is_unsure_until_calibrated(name, request, tmp_path, cli):
    source = request.getfixturevalue(name)
    model = AutoModelForSequenceClassification.from_pretrained(source)
    model.config.unsure_below = 0.5
    live = pipeline(TASK, model=model)
    assert not all(result["unsure"] for result in live(posts()))
    best = {"eval_strategy": "epoch", "save_strategy": "epoch", "load_best_model_at_end": True}
    trainer, seen = trainer_of(model, source, tmp_path / "run", gradient_accumulation_steps=2, **best)
    loss = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < loss
    assert seen[-1].predictions.shape == (10, 2) and seen[-1].label_ids.tolist() == list(posts(10)["label"])

    trainer.save_model(tmp_path / "tuned")
    for detect in (live, pipeline(TASK, model=str(tmp_path / "tuned"))):
        expected = torch.tensor(seen[-1].predictions).softmax(-1)[:, 1].tolist()
        assert probabilities(detect, posts(10)) == pytest.approx(expected, abs=1e-4)
        assert all("calibrate" in result["unsure_reason"] for result in detect(posts(), target_error=0.4))
    rows = [{"text": sentence(n, n % 2), "label": ["fake", "real"][n % 2]} for n in range(700, 730)]
    cli(
        "calibrate",
        write_csv(tmp_path / "a.csv", rows),
        "--model",
        tmp_path / "tuned",
        "--output",
        tmp_path / "checked",
    )
    assert AutoModel.from_pretrained(tmp_path / "checked").config.is_calibrated


def test_saving_or_rounding_untrained_weights_keeps_their_calibration(compact, tmp_path):
    AutoModel.from_pretrained(compact).train().half().save_pretrained(tmp_path)
    assert AutoModel.from_pretrained(tmp_path).config.is_calibrated


def test_peft_trains_scores_and_reloads(compact, tmp_path):
    model = get_peft_model(
        AutoModel.from_pretrained(compact), LoraConfig(task_type="SEQ_CLS", target_modules=["value"])
    )
    before = probabilities(pipeline(TASK, model=str(compact)))
    trainer, _ = trainer_of(model, compact, tmp_path / "run", save_strategy="no")
    trainer.train()
    trainer.save_model(tmp_path / "adapter")
    tuned = pipeline(TASK, model=model)
    expected = probabilities(tuned)
    assert expected != pytest.approx(before, abs=1e-3) and all(result["unsure"] for result in tuned(TEXTS))
    again = PeftModel.from_pretrained(AutoModel.from_pretrained(compact), tmp_path / "adapter")
    assert probabilities(pipeline(TASK, model=again)) == pytest.approx(expected, abs=1e-5)
    again.merge_and_unload().save_pretrained(tmp_path / "merged")
    merged = pipeline(TASK, model=str(tmp_path / "merged"))
    assert probabilities(merged) == pytest.approx(expected, abs=1e-4) and not merged.model.config.is_calibrated
    with pytest.raises(ValueError, match=r"PeftModel\.from_pretrained"):
        AutoModel.from_pretrained(tmp_path / "adapter")


def test_the_pipeline_takes_columns_key_datasets_and_the_usual_arguments(detect):
    dataset = posts(4)
    expected = probabilities(detect, list(dataset["text"]))
    for inputs in (dataset["text"], KeyDataset(dataset, "text")):
        results = detect(inputs, num_workers=2, padding=True, truncation=True, batch_size=3)
        assert [result["fake_probability"] for result in results] == pytest.approx(expected, abs=1e-5)
    plain = detect(TEXTS[0])
    first, second = detect(TEXTS[0], top_k=None)
    assert first == {"label": plain["label"], "score": plain["score"]} and second["score"] == 1 - first["score"]
    assert [len(one) for one in detect(TEXTS, top_k=1)] == [1, 1]
    assert "truncated to 4 tokens" in detect(TEXTS[0], max_length=4)["warnings"][0] and detect(TEXTS[0]) == plain
    with pytest.raises(PostError, match="truncation is off"):
        detect("ferry " * 400, truncation=False)


def test_a_picture_may_be_base64_or_a_data_uri(detect, cli, checkpoint, tmp_path):
    wrapped = base64.encodebytes(PNG).decode()
    images = [BASE64, wrapped, BASE64.rstrip("="), f"data:image/png;base64,{BASE64}"]
    expected = detect(picture(1))["fake_probability"]
    assert probabilities(detect, [{"image": image} for image in images]) == pytest.approx([expected] * 4, abs=1e-5)
    table = write_csv(tmp_path / "a.csv", [{"image": images[-1]}])
    assert json.loads(cli("detect", table, "--model", checkpoint).out)["fake_probability"] == pytest.approx(
        expected, abs=1e-5
    )
    with pytest.raises(PostError, match="not a picture"):
        detect({"image": "data:image/png;base64,AAAA"})


def test_the_processor_and_the_model_take_the_usual_arguments(compact):
    model, processor = AutoModel.from_pretrained(compact), AutoProcessor.from_pretrained(compact)
    posts = {"text": [TEXTS[0], None, TEXTS[0]], "images": [None, picture(1), picture(2)]}
    padded = processor(**posts, padding="max_length", max_length=60, truncation=True)
    assert padded["input_ids"].shape == (1, 60) and processor(text=TEXTS, max_length=5)["input_ids"].shape == (2, 5)
    loss, logits, *_ = model(**padded, labels=torch.tensor([0, 1, 0]), return_dict=False)
    assert loss.ndim == 0 and torch.allclose(logits, model(**posts).logits, atol=1e-5)
    layers = model(**padded, output_hidden_states=True).hidden_states
    assert len(layers) == model.encoders["text"].config.num_hidden_layers + 1 and layers[-1].shape[:2] == (3, 60)
    assert layers[-1][0].equal(layers[-1][2]) and not layers[-1][1].any()
    with pytest.raises(TypeError, match="output_attentions"):
        model(**padded, output_attentions=True)


@pytest.mark.parametrize("options", [{"num_labels": 3}, {"num_labels": 1}, {"id2label": {0: "FAKE", 1: "REAL"}}])
def test_other_labels_are_refused(options, compact):
    with pytest.raises(ValueError, match="two labels"):
        AutoModelForSequenceClassification.from_pretrained(compact, ignore_mismatched_sizes=True, **options)


def test_the_default_model_is_not_warned_of():
    def is_shown(model):
        record = logging.makeLogRecord({"msg": f"No model was supplied, defaulted to {model} and revision None."})
        return bool(logging.getLogger("transformers.pipelines").filter(record))

    assert not is_shown(BUNDLED_FOLDER) and is_shown("another/model")


def test_a_memory_goes_to_another_process(hub, tmp_path):
    memory = Memory(tmp_path / "memory")
    memory.add({"id": "a", "text": noise(1), "label": "fake"})
    assert pickle.loads(pickle.dumps(memory)).match(noise(1))[0]["id"] == "a"
    forked = multiprocessing.get_context("fork").Process(target=memory.remove, args=["a"])
    forked.start()
    forked.join()
    assert forked.exitcode == 0 and len(memory) == 0


AS_THE_TOOLKIT_DOES = """
import importlib.util, json, sys
from huggingface_hub import snapshot_download
from PIL import Image

sys.modules["fake_news_detection"] = sys.modules["modeling_shared"] = None
folder = snapshot_download("me/detector", local_dir="repository")
spec = importlib.util.spec_from_file_location("handler.EndpointHandler", f"{folder}/handler.py")
sys.path.insert(0, folder)
module = importlib.util.module_from_spec(spec)
spec.loader.exec_module(module)
handler = module.EndpointHandler(folder)

def answer(body):
    try:
        return handler(body)
    except Exception as error:
        return {"error": str(error)}

from transformers import AutoModelForSequenceClassification
model = AutoModelForSequenceClassification.from_pretrained(folder, trust_remote_code=True)
assert model(text=["a"]).logits.shape == (1, 2)
print(json.dumps([answer(body) for body in [*json.loads(sys.argv[1]), {"inputs": Image.open("a.png")}]]))
"""


def test_a_pushed_checkpoint_serves_as_an_inference_endpoint(online, compact, tmp_path, cli):
    cli("push", compact, "me/detector")
    files = online.repos["me/detector"].files
    assert b"transformers>=" in files["requirements.txt"]
    (tmp_path / "a.png").write_bytes(PNG)
    bodies = [
        {"inputs": [{"text": TEXTS[0], "image": BASE64}], "parameters": {"fake_share": "0.2"}},
        {"inputs": {"image": "a.png"}},
        {"inputs": "a post", "parameters": {"memory": "."}},
    ]
    run = python_elsewhere(tmp_path, online.url, "-c", AS_THE_TOOLKIT_DOES, json.dumps(bodies))
    assert run.returncode == 0, run.stderr
    (both,), path, memory, alone = json.loads(run.stdout)
    detect = pipeline(TASK, model=str(compact))
    expected = [detect({"text": TEXTS[0], "image": PNG}, fake_share=0.2), detect({"image": PNG})]
    assert [one["fake_probability"] for one in (both, alone)] == pytest.approx(
        [one["fake_probability"] for one in expected]
    )
    assert "no file is read" in path["error"] and "unknown parameters" in memory["error"]
    files["handler.py"] = b"their own"
    cli("push", compact, "me/detector")
    assert online.repos["me/detector"].files["handler.py"] == b"their own"


def test_onnx_agrees_with_torch_on_other_batches_and_a_trace_is_refused(compact, glpn, tmp_path, cli):
    from onnxruntime import InferenceSession

    cli("export", compact, tmp_path / "model.onnx")
    model, session = AutoModel.from_pretrained(compact), InferenceSession(tmp_path / "model.onnx")
    mixed = ([TEXTS[0], None, "ferry " * 300, TEXTS[0]], [None, picture(1), picture(2), picture(2)])
    for texts, images in [mixed, (["a"], [picture(3)])]:
        (logits,) = session.run(None, dict(model.processor(texts, images, return_tensors="np")))
        assert np.allclose(logits, model(text=texts, images=images).logits.detach(), atol=1e-3)
    assert "exists" in cli("export", compact, tmp_path / "model.onnx", code=1).err
    assert "GLPN" in cli("export", glpn, tmp_path / "graph.onnx", code=1).err
    with pytest.raises(RuntimeError, match="fake-news export"):
        torch.jit.trace(lambda batch: model.requires_grad_(False)(**batch).logits, [dict(model.processor(TEXTS))])


def test_tuning_an_encoder_that_was_loaded_late_loses_the_calibration(compact, tmp_path):
    detect = pipeline(TASK, model=str(compact))
    next(detect.model.encoders.load("image").parameters()).mul_(2)
    detect.save_pretrained(tmp_path)
    assert not AutoModel.from_pretrained(tmp_path).config.is_calibrated
