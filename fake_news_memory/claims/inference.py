"""Natural language inference: whether one text entails, leaves open or contradicts another, across languages."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoModelForSequenceClassification, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from dataset_scripts.pretrained import MDEBERTA, reference_to
from modeling_shared.encoders.encoder_sources import EncoderSources
from modeling_shared.encoders.fast_kernels import fast_kernels
from modeling_shared.encoders.feature_store import in_steps

REFERENCE = reference_to(MDEBERTA, "deberta-v2")
OUTCOMES = ("entailment", "neutral", "contradiction")
MAX_TOKENS = 192
PAIRS_PER_BATCH = 12
MAX_RECENT_PAIRS = 10_000


class KeepingPositions(nn.Module):
    """DeBERTa's key or query layer. Each call also gives it the same 512 positions, far more than a pair has tokens."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer
        self.positions: Tensor | None = None

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.shape[1] <= MAX_TOKENS:
            return self.layer(inputs)
        if self.positions is None:
            self.positions = self.layer(inputs)
        return self.positions


def keep_positions(deberta: PreTrainedModel) -> None:
    for layer in deberta.encoder.layer:
        attention = layer.attention.self
        attention.key_proj = KeepingPositions(attention.key_proj)
        attention.query_proj = KeepingPositions(attention.query_proj)


class Inference:
    """The model is loaded when it is first needed, which for posts that match nothing is never."""

    def __init__(self) -> None:
        self.sources = EncoderSources({"inference": REFERENCE})
        self.recent: dict[tuple[str, str], list[float]] = {}  # A viral post comes again and again.

    @cached_property
    def tokenizer(self) -> PreTrainedTokenizerBase:
        return self.sources.load("inference", AutoTokenizer, "tokenizer.json")

    @cached_property
    def model(self) -> PreTrainedModel:
        """In fp32, but for the table of word embeddings. That stays as its file has it, which saves 0.8 GB."""
        model = self.sources.load(
            "inference", AutoModelForSequenceClassification, "model.safetensors", use_safetensors=True, dtype="auto"
        )
        embeddings = model.get_input_embeddings()
        for parameter in model.parameters():
            if parameter is not embeddings.weight:
                parameter.data = parameter.data.float()
        embeddings.register_forward_hook(lambda module, inputs, output: output.float())
        keep_positions(model.base_model)
        return model.requires_grad_(False)

    def download(self) -> None:
        self.log_probabilities([("Yes.", "No.")])

    def log_probabilities(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """(pairs, 3): of each of OUTCOMES, for each (premise, hypothesis)."""
        if len(self.recent) > MAX_RECENT_PAIRS:
            self.recent.clear()
        new_pairs = sorted(set(pairs) - self.recent.keys(), key=lambda pair: (len(pair[0]) + len(pair[1]), pair))
        for batch in in_steps(new_pairs, PAIRS_PER_BATCH):
            premises, hypotheses = map(list, zip(*batch, strict=True))
            options = {"padding": True, "truncation": True, "max_length": MAX_TOKENS, "split_special_tokens": True}
            inputs = self.tokenizer(premises, hypotheses, return_tensors="pt", **options)
            with fast_kernels(torch.device("cpu")):
                logits = self.model(**inputs).logits
            columns = [self.model.config.label2id[outcome] for outcome in OUTCOMES]
            self.recent.update(zip(batch, logits.log_softmax(-1)[:, columns].tolist(), strict=True))
        return np.array([self.recent[pair] for pair in pairs]).reshape(-1, len(OUTCOMES))
