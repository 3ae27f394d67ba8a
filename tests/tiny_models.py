"""Tiny random models of the real architectures, laid out as downloads in a Hub cache."""

import hashlib
import string
from itertools import product

import torch
import transformers as tf
from helpers import FAKE_WORDS, REAL_WORDS

from fake_news_memory.claims.inference import OUTCOMES, REFERENCE
from fake_news_memory.encoders import ENCODERS

LAYERS = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
VISION = {**LAYERS, "image_size": 32, "patch_size": 8}
SQUARE = {"height": 32, "width": 32}
TOKENS = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    *FAKE_WORDS,
    *REAL_WORDS,
    *string.ascii_lowercase,
    *string.digits,
]
TOKENS += [f"##{character}" for character in string.ascii_lowercase + string.digits]


def commit_of(repo):
    """The memory's encoders are pinned, so their stand-ins take their commits."""
    pinned = {reference["repo"]: reference["revision"] for reference in [*ENCODERS.values(), REFERENCE]}
    return pinned.get(repo) or hashlib.sha1(repo.encode()).hexdigest()


def tokenizer(lower=True, tokens=TOKENS):
    return tf.BertTokenizer(vocab={token: number for number, token in enumerate(tokens)}, do_lower_case=lower)


def bag_of_letter_pairs(config):
    """For the memory's text encoder: only texts that are spelled alike lie near one another."""
    pairs = map("".join, product(["", "##"], string.ascii_lowercase, string.ascii_lowercase))
    tokens = list(dict.fromkeys([*TOKENS, *pairs]))
    model = tf.BertModel(tf.BertConfig(**config | {"vocab_size": len(tokens)}))
    torch.nn.init.normal_(model.embeddings.word_embeddings.weight)
    return [model, tokenizer(tokens=tokens)]


def undecided_judge(config):
    """For the memory's inference model: it calls every pair neutral."""
    model = tf.DebertaV2ForSequenceClassification(
        tf.DebertaV2Config(**config, pooler_hidden_size=32, id2label=dict(enumerate(OUTCOMES)))
    )
    model.config.label2id = {outcome: number for number, outcome in enumerate(OUTCOMES)}
    model.classifier.bias.data = torch.tensor([0.0, 5.0, 0.0])
    return [model, tokenizer()]


def fill_hub_cache(cache):
    torch.manual_seed(0)
    text = {**LAYERS, "vocab_size": len(TOKENS), "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    cropping = {"size": {"shortest_edge": 32}, "crop_size": SQUARE}
    mae = tf.ViTMAEForPreTraining(
        tf.ViTMAEConfig(**VISION, decoder_hidden_size=16, decoder_num_hidden_layers=1, decoder_intermediate_size=16)
    )
    torch.nn.init.normal_(mae.vit.embeddings.position_embeddings)  # They start at zero, which would hide patch order.
    towers = {"text_config": text, "vision_config": VISION}
    repos = {
        "tiny/bert": [tf.BertForMaskedLM(tf.BertConfig(**text, initializer_range=0.2)), tokenizer()],
        "tiny/mae": [mae, tf.ViTImageProcessorPil(size=SQUARE, image_mean=[0.4] * 3, image_std=[0.2] * 3)],
        "tiny/siglip": [
            tf.SiglipModel(tf.SiglipConfig(**towers)),
            tokenizer(lower=False),
            tf.SiglipImageProcessorPil(size=SQUARE),
        ],
        "tiny/clip": [
            tf.CLIPModel(tf.CLIPConfig(**towers, projection_dim=16)),
            tokenizer(),
            tf.CLIPImageProcessorPil(**cropping),
        ],
        "tiny/chinese-clip": [
            tf.ChineseCLIPModel(tf.ChineseCLIPConfig(**towers, projection_dim=16)),
            tokenizer(),
            tf.ChineseCLIPImageProcessorPil(**cropping),
        ],
        "tiny/embedder": [tf.BertModel(tf.BertConfig(**text, initializer_range=0.2)), tokenizer()],
    }
    resnet = tf.ResNetConfig(embedding_size=8, hidden_sizes=[16, 40], depths=[1, 1])
    repos["tiny/resnet"] = [
        tf.ResNetForImageClassification(resnet),
        tf.ConvNextImageProcessorPil(size={"shortest_edge": 32}),
    ]
    repos["tiny/deep-bert"] = [
        tf.BertModel(tf.BertConfig(**text | {"num_hidden_layers": 6}, initializer_range=0.2)),
        tokenizer(),
    ]
    wide = tf.SiglipConfig(text_config=text, vision_config={**VISION, "hidden_size": 48})
    repos["tiny/wide"] = [tf.SiglipModel(wide), tf.SiglipImageProcessorPil(size=SQUARE)]
    for_int16 = {"hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 1}
    repos["tiny/bert-256"] = [tf.BertModel(tf.BertConfig(**text | for_int16)), tokenizer()]
    siglip = tf.SiglipModel(tf.SiglipConfig(text_config=text, vision_config=VISION | for_int16))
    repos["tiny/siglip-256"] = [siglip, tf.SiglipImageProcessorPil(size=SQUARE)]
    # As wide as the real ones, so that they can open a memory that those wrote.
    real_width = {"hidden_size": 384, "num_hidden_layers": 1}
    repos[ENCODERS["text"]["repo"]] = bag_of_letter_pairs(text | real_width)
    dino = tf.Dinov2Config(**VISION | real_width | {"patch_size": 28, "image_size": 112, "mlp_ratio": 1})
    repos[ENCODERS["image"]["repo"]] = [tf.Dinov2Model(dino)]
    repos[REFERENCE["repo"]] = undecided_judge(text)
    for repo, parts in repos.items():
        root = cache / f"models--{repo.replace('/', '--')}"
        for part in parts:
            part.save_pretrained(root / "snapshots" / commit_of(repo))
        (root / "refs").mkdir()
        (root / "refs" / "main").write_text(commit_of(repo))
