"""A vision-language model run here, in batches, through transformers."""

import inspect
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor, Qwen2_5_VLProcessor
from transformers.modeling_outputs import BaseModelOutputWithPooling

from modeling_shared.encoders.encoder_sources import quiet_transformers
from modeling_shared.posts.pictures import Picture

from ..pinning import pin_model
from .chat_protocol import TOP_LOGPROBS
from .questions import Answer, Question, TeacherError, pixels_of

# Models known to give one tensor for each picture, which can then serve several prompts.
_SHARES_PICTURES = ("qwen2_5_vl", "idefics3", "smolvlm")


class QwenStillsProcessor(Qwen2_5_VLProcessor):
    """Qwen2.5-VL's processor without its video part, which would need torchvision."""

    def __init__(self, image_processor: Any, tokenizer: Any, chat_template: Any = None) -> None:
        self.image_token, self.video_token = "<|image_pad|>", "<|video_pad|>"
        self.image_token_id, self.video_token_id = tokenizer.convert_tokens_to_ids([self.image_token, self.video_token])
        super(Qwen2_5_VLProcessor, self).__init__(image_processor, tokenizer, chat_template=chat_template)


class LocalTeacher:
    def __init__(self, name: str, batch_size: int = 8, share_pictures: bool = True) -> None:
        self.repo, self.revision, self.identity = pin_model(name)
        self.batch_size, self.share_pictures = batch_size, share_pictures
        self._read_pictures: dict[Picture, torch.Tensor] = {}

    @cached_property
    def model(self) -> Any:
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
    def processor(self) -> Any:
        source = {"revision": self.revision, "trust_remote_code": False}
        with quiet_transformers():
            is_qwen = AutoConfig.from_pretrained(self.repo, **source).model_type == "qwen2_5_vl"
            processor = (QwenStillsProcessor if is_qwen else AutoProcessor).from_pretrained(self.repo, **source)
        processor.tokenizer.padding_side = "left"
        if hasattr(processor.image_processor, "do_image_splitting"):  # SmolVLM would read each picture as 13 to 17.
            processor.image_processor.do_image_splitting = False
        return processor

    def ask(self, questions: Sequence[Question]) -> Iterator[tuple[Question, Answer | TeacherError]]:
        """Texts go by length, to pad little; a picture's questions go together, so that it is read once."""
        texts = sorted((one for one in questions if not one.picture), key=lambda one: -len(one.prompt))
        shown = sorted(
            (one for one in questions if one.picture), key=lambda one: one.picture.digest if one.picture else ""
        )
        for group in (texts, shown):
            for start in range(0, len(group), self.batch_size):
                batch = group[start : start + self.batch_size]
                try:
                    yield from zip(batch, self._generate(batch), strict=True)
                except torch.OutOfMemoryError:
                    raise TeacherError("out of memory; run again with a smaller --batch-size") from None

    @torch.inference_mode()
    def _generate(self, batch: Sequence[Question]) -> list[Answer]:
        pixels = {picture: pixels_of(picture) for picture in dict.fromkeys(one.picture for one in batch) if picture}
        pictures = [one.picture for one in batch if one.picture]
        prompts = [self.processor.apply_chat_template(_chat(one), add_generation_prompt=True) for one in batch]
        images = [[pixels[picture]] for picture in pictures] or None
        inputs = self.processor(
            text=prompts, images=images, padding=True, add_special_tokens=False, return_tensors="pt"
        )
        inputs = dict(inputs.to(self.model.device, self.model.dtype))
        if pictures and self.share_pictures and self.model.config.model_type in _SHARES_PICTURES:
            self._read(pixels)
            inputs = {name: value for name, value in inputs.items() if not name.startswith("pixel_")}
            features = BaseModelOutputWithPooling(pooler_output=[self._read_pictures[one] for one in pictures])
            inputs["mm_encoder_outputs"] = {"image": features}
        with quiet_transformers():
            output = self.model.generate(
                **inputs,
                do_sample=False,
                max_new_tokens=batch[0].max_tokens,
                return_dict_in_generate=True,
                output_logits=batch[0].wants_probabilities,
            )
        replies = output.sequences[:, inputs["input_ids"].shape[1] :].tolist()
        return [self._answer(ids, [step[row] for step in output.logits or ()]) for row, ids in enumerate(replies)]

    def _read(self, pixels: dict[Picture, Any]) -> None:
        """Run the vision tower on the pictures that the last batch did not have, and forget that batch's others."""
        self._read_pictures = {one: value for one, value in self._read_pictures.items() if one in pixels}
        encode = self.model.base_model.get_image_features
        for picture in pixels.keys() - self._read_pictures.keys():
            inputs = self.processor.image_processor([[pixels[picture]]], return_tensors="pt").to(self.model.device)
            inputs = {name: value for name, value in inputs.items() if name in inspect.signature(encode).parameters}
            (self._read_pictures[picture],) = encode(**inputs, return_dict=True).pooler_output

    def _answer(self, ids: list[int], logits: list[torch.Tensor]) -> Answer:
        tokenizer, tokens = self.processor.tokenizer, []
        special = set(tokenizer.all_special_ids)
        for token, step in zip(ids, logits, strict=False):
            if token not in special:
                top = step.float().log_softmax(-1).topk(TOP_LOGPROBS)
                choices = zip(top.indices.tolist(), top.values.tolist(), strict=True)
                tokens.append((tokenizer.decode([token]), {tokenizer.decode([i]): value for i, value in choices}))
        return Answer(tokenizer.decode(ids, skip_special_tokens=True), tokens)


def _chat(question: Question) -> list[dict[str, Any]]:
    image = [{"type": "image"}] if question.picture else []
    return [{"role": "user", "content": [*image, {"type": "text", "text": question.prompt}]}]


def _fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cpu":  # Without these instructions bf16 is many times slower than fp32.
        has_bf16 = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
        return torch.bfloat16 if has_bf16 else torch.float32
    lacks_bf16 = device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.float16 if lacks_bf16 else torch.bfloat16
