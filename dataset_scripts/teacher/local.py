"""A vision-language model run here, in batches, through transformers."""

import inspect
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from transformers import (
    PROCESSOR_MAPPING,
    AutoConfig,
    AutoModelForImageTextToText,
    AutoProcessor,
    PreTrainedModel,
    ProcessorMixin,
)
from transformers.modeling_outputs import BaseModelOutputWithPooling

from modeling_shared.encoders.encoder_sources import quiet_transformers
from modeling_shared.posts.pictures import Picture

from ..pinning import pin_model
from .chat_protocol import TOP_LOGPROBS
from .questions import Answer, Question, TeacherError, Unfinished, is_still_thinking, pixels_of

# Models known to give one tensor for each picture, which can then serve several prompts.
_SHARES_PICTURES = ("qwen2_5_vl", "idefics3", "smolvlm")


def _without_video(processor_class: type[ProcessorMixin]) -> type[ProcessorMixin]:
    """The class without its part for video, which would need torchvision. Every Qwen model has one."""

    class StillsProcessor(processor_class):  # type: ignore[valid-type, misc]
        @classmethod
        def get_attributes(cls) -> list[str]:
            return [name for name in super().get_attributes() if name != "video_processor"]

    return StillsProcessor


class LocalTeacher:
    def __init__(self, name: str, batch_size: int = 8, share_pictures: bool = True) -> None:
        self.repo, self.revision, self.identity = pin_model(name)
        self.batch_size = batch_size
        self.share_pictures = share_pictures
        self._image_features: dict[Picture, torch.Tensor] = {}

    @cached_property
    def model(self) -> PreTrainedModel:
        device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        with quiet_transformers():
            model = AutoModelForImageTextToText.from_pretrained(
                self.repo,
                revision=self.revision,
                dtype=_fastest_dtype(device),
                use_safetensors=True,
                trust_remote_code=False,
            )
        return model.to(device)

    @cached_property
    def processor(self) -> ProcessorMixin:
        source = {"revision": self.revision, "trust_remote_code": False}
        with quiet_transformers():
            config = AutoConfig.from_pretrained(self.repo, **source)
            is_qwen = config.model_type.startswith("qwen")
            processor_class = _without_video(PROCESSOR_MAPPING[type(config)]) if is_qwen else AutoProcessor
            processor = processor_class.from_pretrained(self.repo, **source)
        processor.tokenizer.padding_side = "left"
        if hasattr(processor.image_processor, "do_image_splitting"):  # SmolVLM would read each picture as 13 to 17.
            processor.image_processor.do_image_splitting = False
        return processor

    def ask(self, questions: Sequence[Question]) -> Iterator[tuple[Question, Answer | TeacherError]]:
        """Answer in batches.

        Texts go by length, to pad little. A picture's questions go together, so that it is encoded once.
        """
        text_only = [question for question in questions if not question.picture]
        text_only.sort(key=lambda question: -len(question.prompt))
        with_picture = [question for question in questions if question.picture]
        with_picture.sort(key=lambda question: question.picture.digest if question.picture else "")
        for group in (text_only, with_picture):
            for start in range(0, len(group), self.batch_size):
                batch = group[start : start + self.batch_size]
                try:
                    answers = self._generate(batch)
                except torch.OutOfMemoryError:
                    raise TeacherError("out of memory; run again with a smaller --batch-size") from None
                for question, answer in zip(batch, answers, strict=True):
                    is_unfinished = is_still_thinking(self._template_end + answer.text)
                    yield question, Unfinished(question) if is_unfinished else answer

    @cached_property
    def _template_end(self) -> str:
        """What the chat template puts after a prompt. In a model that thinks, it may open the thinking."""
        chat = _chat(Question("PROMPT", None, 0))
        return self.processor.apply_chat_template(chat, add_generation_prompt=True).rpartition("PROMPT")[2]

    @torch.inference_mode()
    def _generate(self, batch: Sequence[Question]) -> list[Answer]:
        inputs = self._model_inputs(batch)
        with quiet_transformers():
            output = self.model.generate(
                **inputs,
                do_sample=False,
                max_new_tokens=batch[0].max_tokens,
                return_dict_in_generate=True,
                output_logits=batch[0].wants_probabilities,
            )
        prompt_length = inputs["input_ids"].shape[1]
        replies = output.sequences[:, prompt_length:].tolist()
        step_logits = output.logits or ()
        return [self._answer(ids, [logits[row] for logits in step_logits]) for row, ids in enumerate(replies)]

    def _model_inputs(self, batch: Sequence[Question]) -> dict[str, Any]:
        pictures = [question.picture for question in batch if question.picture]
        pixels = {picture: pixels_of(picture) for picture in dict.fromkeys(pictures)}
        chats = [_chat(question) for question in batch]
        prompts = [self.processor.apply_chat_template(chat, add_generation_prompt=True) for chat in chats]
        images = [[pixels[picture]] for picture in pictures] or None
        inputs = self.processor(
            text=prompts, images=images, padding=True, add_special_tokens=False, return_tensors="pt"
        )
        inputs = dict(inputs.to(self.model.device, self.model.dtype))
        if pictures and self.share_pictures and self.model.config.model_type in _SHARES_PICTURES:
            self._encode_pictures(pixels)
            inputs = {name: value for name, value in inputs.items() if not name.startswith("pixel_")}
            features = [self._image_features[picture] for picture in pictures]
            inputs["mm_encoder_outputs"] = {"image": BaseModelOutputWithPooling(pooler_output=features)}
        return inputs

    def _encode_pictures(self, pixels: dict[Picture, Image.Image]) -> None:
        """Run the vision tower on the pictures that the last batch did not have, and forget that batch's others."""
        for picture in self._image_features.keys() - pixels.keys():
            del self._image_features[picture]
        encode = self.model.base_model.get_image_features
        accepted = inspect.signature(encode).parameters
        for picture in pixels.keys() - self._image_features.keys():
            inputs = self.processor.image_processor([[pixels[picture]]], return_tensors="pt").to(self.model.device)
            inputs = {name: value for name, value in inputs.items() if name in accepted}
            (self._image_features[picture],) = encode(**inputs, return_dict=True).pooler_output

    def _answer(self, token_ids: list[int], step_logits: list[torch.Tensor]) -> Answer:
        tokenizer = self.processor.tokenizer
        special_ids = set(tokenizer.all_special_ids)
        tokens = []
        for token_id, logits in zip(token_ids, step_logits, strict=False):
            if token_id in special_ids:
                continue
            top = logits.float().log_softmax(-1).topk(TOP_LOGPROBS)
            top_tokens = [tokenizer.decode([top_id]) for top_id in top.indices.tolist()]
            choices = dict(zip(top_tokens, top.values.tolist(), strict=True))
            tokens.append((tokenizer.decode([token_id]), choices))
        return Answer(tokenizer.decode(token_ids, skip_special_tokens=True), tokens)


def _chat(question: Question) -> list[dict[str, Any]]:
    image = [{"type": "image"}] if question.picture else []
    return [{"role": "user", "content": [*image, {"type": "text", "text": question.prompt}]}]


def _fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cpu":  # Without these instructions bf16 is many times slower than fp32.
        has_bf16 = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
        return torch.bfloat16 if has_bf16 else torch.float32
    lacks_bf16 = device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.float16 if lacks_bf16 else torch.bfloat16
