"""The baseline: scoring as the papers' code does it, with a checkpoint's own encoders and weights.

Eager fp32, batches of 24, the text padded to 197 tokens, and every post encoded in full, repeats included. The head
is ours, which is lighter than the authors' 54 experts, so the baseline errs on the fast side.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from modeling_shared.detector.modeling_detector import DetectorModel
from modeling_shared.encoders.feature_store import FeatureStore, in_steps
from modeling_shared.encoders.features import FEATURES, Tokens, collate, derive, source_of
from modeling_shared.encoders.frozen_encoders import run_encoder
from modeling_shared.encoders.processing_post import PostProcessor
from modeling_shared.posts.post import Post

BATCH_SIZE = 24


def padded_tokens(processor: PostProcessor, name: str, texts: list[str]) -> dict[str, Tensor]:
    """The tokenizer's outputs, padded to the encoder's limit."""
    inputs = processor.tokenize(name, texts)
    padding = processor.token_limit(name) - inputs["input_ids"].shape[1]
    fill = {"input_ids": processor.part(name).pad_token_id, "attention_mask": 0}
    return {key: pad(value, (0, padding), value=fill[key]) for key, value in inputs.items()}


@torch.no_grad()
def encode_in_full(model: DetectorModel, posts: Sequence[Post]) -> dict[str, Tokens]:
    """The features of posts that all have a text and a picture."""
    processor = model.processor
    features: dict[str, Tokens] = {}
    states: dict[str, list[Tensor]] = {}
    images = [post.picture.decode() for post in posts if post.picture]
    rows = torch.arange(len(posts), device=model.device)
    sources = {name: source_of(name, model.config.encoders) for name in model.config.features_for(True, True)}
    for name in dict.fromkeys(sources.values()):
        inputs: dict[str, Tensor]
        if FEATURES[name].modality == "image":
            inputs = {"pixel_values": torch.stack([processor.pixel_values(name, image) for image in images])}
        else:
            inputs = padded_tokens(processor, name, [post.text for post in posts])
        inputs = {key: value.to(model.device) for key, value in inputs.items()}
        encoder = FEATURES[name].encoder
        layer_groups = model.config.encoders[encoder].get("layer_groups")
        values = run_encoder(model.encoders.load(encoder), name, inputs, layer_groups)
        mask = inputs["attention_mask"] if name == "text" else torch.ones(values.shape[:2], device=model.device)
        features[name] = Tokens(values, mask.bool(), rows)
        lengths = mask.sum(1).long().tolist()
        states[name] = [tokens[:length] for tokens, length in zip(values, lengths, strict=True)]
    for name, source in sources.items():
        if source != name:
            features |= collate([{name: derive(name, source, tokens)} for tokens in states[source]], model.device)
    store = FeatureStore(model)
    return features | collate([store.wording(post) for post in posts], model.device)


@torch.no_grad()
def score_as_the_papers(model: DetectorModel, posts: Sequence[Post]) -> list[float]:
    """Each post's probability of being fake."""
    probabilities = []
    for batch in in_steps(posts, BATCH_SIZE):
        logits = model(features=encode_in_full(model, batch)).logits
        probabilities += logits.softmax(-1)[:, 1].tolist()
    return probabilities
