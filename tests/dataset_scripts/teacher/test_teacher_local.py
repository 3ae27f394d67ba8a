"""The default teacher's code path, on a tiny random Qwen2.5-VL."""

import pytest
import torch
import transformers as tf
from helpers import EMBEDDER, encoded, picture
from tokenizers import Tokenizer, models, pre_tokenizers

from dataset_scripts.storage import read_dataset
from dataset_scripts.teacher import local
from dataset_scripts.teacher.local import LocalTeacher
from dataset_scripts.teacher.questions import Answer, Question, Unfinished
from modeling_shared.posts.pictures import Picture

SPECIAL = ["<|pad|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
TEMPLATE = (
    "{% for part in messages[0].content %}{% if part.type == 'image' %}<|vision_start|><|image_pad|><|vision_end|>"
    "{% else %}{{ part.text }}{% endif %}{% endfor %}<|im_end|>"
)
PICTURES = [Picture.of(encoded(picture(seed, size=size))) for seed, size in enumerate([(60, 90), (120, 60), (1, 300)])]
QUESTIONS = [Question(f"w{i} " * (i + 1), PICTURES[i % 3] if i < 6 else None, 5, True) for i in range(8)]


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    return save_qwen(tmp_path_factory.mktemp("private") / "tiny-qwen", "Qwen2_5_VL", fullatt_block_indexes=[1])


def save_qwen(folder, family, template=TEMPLATE, **vision):
    words = [*SPECIAL, *(f"w{i}" for i in range(58))]
    core = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, unk_token="w0"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = tf.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token=SPECIAL[0], eos_token=SPECIAL[1], extra_special_tokens=SPECIAL[2:]
    )
    sizes = {"hidden_size": 32, "intermediate_size": 32, "initializer_range": 0.3}
    text = {**sizes, "num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 2, "vocab_size": 64}
    text |= {
        "rope_parameters": {"rope_type": "default", "mrope_section": [2, 3, 3]},
        "pad_token_id": 0,
        "bos_token_id": 0,
        "eos_token_id": 1,
    }
    vision = {**sizes, "depth": 2, "num_heads": 2, "out_hidden_size": 32, "patch_size": 14, **vision}
    ids = {"vision_start_token_id": 2, "vision_end_token_id": 3, "image_token_id": 4, "video_token_id": 5}
    torch.manual_seed(0)
    config = getattr(tf, f"{family}Config")(text_config=text | {"head_dim": 16}, vision_config=vision, **ids)
    model = getattr(tf, f"{family}ForConditionalGeneration")(config)
    for part in (model, tokenizer, tf.Qwen2VLImageProcessorPil()):
        part.save_pretrained(folder)
    (folder / "chat_template.jinja").write_text(template)
    return str(folder)


def test_batches_that_read_each_picture_once_equal_the_plain_path(qwen, monkeypatch):
    monkeypatch.setattr(local, "_fastest_dtype", lambda _: torch.float32)
    plain = dict(LocalTeacher(qwen, batch_size=1, share_pictures=False).ask(QUESTIONS))
    teacher = LocalTeacher(qwen, batch_size=3)
    read = []
    teacher.model.model.visual.register_forward_hook(lambda *_: read.append(1))
    fast = dict(teacher.ask(QUESTIONS))
    assert len(read) == 3 and len({answer.text for answer in plain.values()}) > 4
    for question in QUESTIONS:
        assert fast[question].text == plain[question].text
        for (_, actual), (_, expected) in zip(fast[question].tokens, plain[question].tokens, strict=True):
            assert actual == pytest.approx(expected, abs=1e-3)


def test_annotate_runs_a_local_model_and_keeps_its_path_private(qwen, cli, own_dataset):
    cli("annotate", own_dataset, "--teacher", qwen, "--max-tokens", 4, "--posts-per-image", 1, "--embedder", EMBEDDER)
    rows = read_dataset(own_dataset).split("train")
    assert sum("image_reasoning_embedding" in row.columns for row in rows) > 30
    card = (own_dataset / "README.md").read_text()
    assert "tiny-qwen" in card and "private" not in card


@pytest.mark.parametrize(
    ("family", "vision"), [("Qwen2VL", {"embed_dim": 32}), ("Qwen3VL", {"deepstack_visual_indexes": [0]})]
)
def test_the_other_qwen_families_read_pictures_without_torchvision(family, vision, tmp_path):
    answers = dict(LocalTeacher(save_qwen(tmp_path, family, **vision), batch_size=3).ask(QUESTIONS))
    assert len(answers) == len(QUESTIONS) and all(isinstance(answer, Answer) for answer in answers.values())


def test_thinking_that_the_template_opened_and_the_limit_cut_is_no_answer(tmp_path):
    thinker = save_qwen(tmp_path, "Qwen2_5_VL", TEMPLATE + "<think>", fullatt_block_indexes=[1])
    ((_, answer),) = LocalTeacher(thinker).ask(QUESTIONS[-1:])
    assert isinstance(answer, Unfinished)
