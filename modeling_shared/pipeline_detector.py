"""The "fake-news-detection" pipeline."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, field
from importlib import import_module
from itertools import chain, compress, islice
from os import PathLike
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset
from transformers import Pipeline

from .detector.reasons import unsure_reason
from .detector.scoring import score
from .detector.unsure_rule import Rule
from .detector.verdicts import NO_CONFIDENCE, NO_VERDICT, Verdict, read_verdict
from .encoders.feature_store import FeatureStore, in_steps
from .encoders.features import FEATURES, source_of
from .encoders.processing_post import PostProcessor
from .posts.post import IMAGE_KEYS, LABELS, UNLABELLED, Post, images_of, with_keys
from .posts.post_error import PostError
from .posts.values import is_blank, is_inline

KEYS = ("id", "text", *IMAGE_KEYS, "pseudo_label", "pseudo_confidence")
OPTIONS = ("transductive", "use_verdicts", "memory", "target_error", "fake_share", "max_length", "truncation")
# Texts are always padded, and pictures decoded on every core.
WITHOUT_EFFECT = ("padding", "num_workers", "local_files_only")
POSTS_PER_BATCH = 128
POSTS_PER_CPU_STEP = 32  # The student pads and copies its posts' tokens: 150 MB for a whole batch.

Result = dict[str, Any]


@dataclass(eq=False)
class Job:
    """An input's text with one of its pictures, on its way through the pipeline. A failed one has no `post`."""

    item: Any
    result: Result = field(default_factory=dict)
    post: Post | None = None
    features: dict[str, Tensor] = field(default_factory=dict)
    verdict: Verdict = NO_VERDICT
    warnings: list[str] = field(default_factory=list)

    def fail(self, error: PostError) -> None:
        self.post = None
        self.result.update(label=None, score=None, fake_probability=None, unsure=True, error=str(error))


class FakeNewsPipeline(Pipeline):
    """Scores posts: a string, a dict with "text", "image" and "id", or any iterable of those.

    "image" (or "images") may be a list, and the result then follows the riskiest picture.
    A list or Dataset gives a list, and a generator gives a generator, in order. A bad post raises when it comes
    alone; among others it gets an "error" and a null "label".

    Args:
        transductive: link the posts of a call to one another, and read their pseudo labels. For GLPN.
        use_verdicts: also weigh each post's "pseudo_label" and "pseudo_confidence", as far as they proved right.
        memory: a folder or a `Memory` of earlier verdicts, to match the posts to.
        target_error: the share of decided posts that may be wrong.
        fake_share: the share of fakes that the feed is expected to have.
        top_k: as in text classification, give a list of that many {"label", "score"} for a post; None gives both.
        truncation, max_length: False refuses a text of more tokens than that, or than the checkpoint's own limit.
        reads_files: only when it is built. False refuses a picture's path, as a server must.
    """

    # The processor follows from the model's config.
    _load_processor = _load_tokenizer = _load_feature_extractor = False
    _load_image_processor = _load_video_processor = False
    _opened_memory: Any = None

    def __init__(self, model: Any, reads_files: bool = True, **kwargs: Any) -> None:
        model = model.get_base_model() if hasattr(model, "get_base_model") else model  # peft's adapters are inside it.
        model.check_calibration()
        self.reads_files = reads_files
        kwargs["processor"] = PostProcessor.for_model(model.config, model.encoders.sources)
        super().__init__(model, **kwargs)

    def __call__(self, inputs: Any, batch_size: int | None = None, **options: Any) -> Any:
        if batch_size is None:
            batch_size = POSTS_PER_BATCH if self._batch_size is None else self._batch_size
        if batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}")
        options = self._forward_params | self._sanitize_parameters(**options)[1]
        if _is_dataframe_row(inputs):
            inputs = inputs.to_dict()
        if self.model.training:  # Dropout would change each score.
            self.model.eval()
        self.model.check_calibration(only_after_training=True)
        if isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable | Dataset):
            result = next(self._stream([inputs], batch_size, options))
            if "error" in result:
                raise PostError(result["error"])
            return _as_asked(result, options)
        results = (_as_asked(result, options) for result in self._stream(_rows(inputs), batch_size, options))
        return list(results) if isinstance(inputs, Sized) else results

    def _sanitize_parameters(self, **given: Any) -> tuple[dict, dict, dict]:
        if unknown := given.keys() - {*OPTIONS, *WITHOUT_EFFECT, "top_k"}:
            raise TypeError(f"unexpected pipeline arguments: {', '.join(unknown)}")
        options = {name: value for name, value in given.items() if value is not None or name == "top_k"}
        if options.get("transductive") and not self.model.has_graph:
            raise ValueError("transductive scoring needs a GLPN checkpoint")
        if "memory" in options and not self.reads_files:
            raise ValueError("a memory reads files, so it cannot be used with reads_files=False")
        if options.get("use_verdicts"):
            self.model.config.verdict_weights()
        self.model.rule(options.get("target_error"), options.get("fake_share"))  # A bad value is refused now.
        if isinstance(options.get("memory"), str | PathLike):
            options["memory"] = self._open_memory(Path(options["memory"]))
        return {}, options, {}

    def _open_memory(self, folder: Path) -> Any:
        """The installed package matches posts, so that a mended memory reaches every checkpoint."""
        if self._opened_memory is None or self._opened_memory.folder != folder.resolve():
            try:
                import_module("fake_news_memory")
            except ImportError:
                raise ImportError("memory= needs the fake-news-detection package; install it with pip") from None
            self._opened_memory = import_module("fake_news_memory.memory").Memory(folder, create=False)
            if self.model.config.is_calibrated:  # Or its encoder may have been trained.
                self._opened_memory.share_encoders(self.model.encoders, self.processor)
        return self._opened_memory

    def _stream(self, inputs: Iterable[Any], batch_size: int, options: dict[str, Any]) -> Iterator[Result]:
        transductive = options.get("transductive", False)
        rule = self.model.rule(options.get("target_error"), options.get("fake_share"))
        memory = options.get("memory")
        seen = None if memory is None else memory.new_seen()  # So that it need not decode or encode a post again.
        processor = copy.copy(self.processor)
        processor.max_text_tokens = min(processor.max_text_tokens, options.get("max_length", processor.max_text_tokens))
        processor.on_decoded = seen and seen.keep_picture
        batches: Iterable[list[list[Job]]] = self._encoded_batches(iter(inputs), batch_size, processor, options)
        if transductive:  # The encoders go batch by batch, but a graph needs all of its posts at once.
            batches = [list(chain.from_iterable(batches))]
        for batch in batches:
            readable = [job for jobs in batch for job in jobs if job.post]
            is_whole = self.model.has_graph or self.device.type != "cpu"
            for step in in_steps(readable, len(readable) + 1 if is_whole else POSTS_PER_CPU_STEP):
                self._forward(step, rule, transductive)
            results = [self.postprocess(jobs) for jobs in batch]
            if memory is not None and seen:
                uncut = {job.post.text: job.features for job in readable if job.post and not job.warnings}
                if self.model.config.is_calibrated:  # Or its encoder may have been trained.
                    seen.keep_texts(uncut, self.model.encoders)
                memory.revise([jobs[0].item for jobs in batch], results, seen)
                seen.clear()
            yield from results

    def _encoded_batches(
        self, inputs: Iterator[Any], batch_size: int, processor: PostProcessor, options: dict
    ) -> Iterator[list[list[Job]]]:
        store = FeatureStore(self.model, processor)
        while batch := [self.preprocess(item, **options) for item in islice(inputs, batch_size)]:
            jobs = list(chain.from_iterable(batch))
            store.fill(job.post for job in jobs if job.post)
            for job in jobs:
                try:
                    if job.post:
                        job.features |= store.features(job.post) | store.wording(job.post)
                except PostError as error:
                    job.fail(error)
            self._warn_of_truncation([job for job in jobs if job.post], processor, options.get("truncation", True))
            readable = [job for job in jobs if job.post]
            self._warn_of_gaps(readable)
            for job, features in zip(readable, self.model.condense([job.features for job in readable]), strict=True):
                job.features = features
            yield batch
            if len(batch) == batch_size:
                store.forget_oldest()

    def preprocess(self, item: Any, transductive: bool = False, use_verdicts: bool = False, **_: Any) -> list[Job]:
        if isinstance(item, str | Image.Image):
            item = {"text" if isinstance(item, str) else "image": item}
        item = with_keys(item, KEYS) if isinstance(item, Mapping) else item
        job = Job(item)
        try:
            if isinstance(item, PostError):  # A reader's stand-in for a row that it could not read.
                raise item
            if not isinstance(item, Mapping) or not item.keys() & {"text", *IMAGE_KEYS}:
                raise PostError('a post is a string, or a dict with "text", "image" or both')
            images = images_of(item)
            if not (self.reads_files or all(isinstance(one, Image.Image) or is_inline(str(one)) for one in images)):
                raise PostError("an image must be base64 or a data URI here; no file is read")
            if images and not self.model.config.features_of("image"):
                self.model.config.require_features(not is_blank(item.get("text")), True)
                job.warnings.append("this checkpoint was trained without pictures, and ignores the image")
                images = []
            posts = [Post.of(item.get("text"), image) for image in images or [None]]
            extras = self.model.read_extras(item, transductive)
            verdict = read_verdict(item) if use_verdicts else NO_VERDICT
        except PostError as error:
            job.fail(error)
            return [job]
        return [Job(item, {}, post, dict(extras), verdict, list(job.warnings)) for post in posts]

    def _forward(self, jobs: list[Job], rule: Rule, transductive: bool = False) -> None:
        texts = [job.post.text for job in jobs if job.post]
        verdicts = [job.verdict for job in jobs]
        with self.device_placement():
            answers = score(self.model, texts, [job.features for job in jobs], rule, transductive, verdicts)
        explanations = self.model.explain(answers.output)
        wording = answers.output["margins"].wording.sigmoid().tolist()
        for i, job in enumerate(jobs):
            probability = float(answers.probabilities[i])
            job.result.update(label=LABELS[probability > 0.5], score=max(probability, 1 - probability))
            job.result.update(fake_probability=probability, unsure=bool(answers.unsure[i]))
            has_verdict = job.verdict[0] != UNLABELLED
            threshold = float(rule.threshold(has_verdict))
            reason = unsure_reason(threshold, answers.unfamiliar[i], self.model.config.is_calibrated)
            job.result["unsure_reason"] = reason if answers.unsure[i] else None
            job.result.update(unfamiliar=answers.unfamiliar[i], **explanations[i])
            if "wording" in job.features and self.model.config.wording_share:
                job.result["wording"] = {"fake_probability": wording[i]}
            if has_verdict:
                job.result["llm"] = self._describe_verdict(job.verdict, float(answers.without_verdicts[i]))

    def _describe_verdict(self, verdict: Verdict, probability_without: float) -> Result:
        label, confidence = verdict
        return {
            "model": self.model.config.verdict_weights().teacher,
            "verdict": LABELS[label],
            "confidence": None if confidence == NO_CONFIDENCE else confidence,
            "weighed": True,
            "fake_probability_without": probability_without,
        }

    def postprocess(self, jobs: list[Job]) -> Result:
        """That of the riskiest picture. It is sure of "real" only if it is sure of each."""
        job = max(jobs, key=lambda job: job.result["fake_probability"] if job.post else 2)
        result = {"id": job.item["id"]} if isinstance(job.item, Mapping) and "id" in job.item else {}
        result |= job.result
        if job.post and len(jobs) > 1:
            result["riskiest_image"] = jobs.index(job)
            doubts = [one.result["unsure_reason"] for one in jobs if one.result["unsure"]]
            if doubts and result["label"] == "real":
                result.update(unsure=True, unsure_reason=doubts[0])
        return result | {"evidence": [], "warnings": job.warnings}

    def _warn_of_gaps(self, jobs: list[Job]) -> None:
        """A post needs no picture, so the lack of one is no gap."""
        reads_text = bool(self.model.config.features_of("text"))
        for job in jobs:
            has_text = bool(job.post and job.post.text)
            if reads_text and not has_text:
                job.warnings.append("no text: scored without it")
            elif has_text and not reads_text:
                job.warnings.append("this checkpoint ignores the text")

    def _warn_of_truncation(self, jobs: list[Job], processor: PostProcessor, may_cut: bool | str) -> None:
        sources = {name: source_of(name, self.model.config.encoders) for name in self.model.config.features_of("text")}
        for source in dict.fromkeys(sources.values()):
            readers = [job for job in jobs if job.post and source in map(sources.get, job.features)]
            are_cut = processor.too_long(source, [job.post.text for job in readers if job.post])
            limit = processor.token_limit(source)
            for job in compress(readers, are_cut):
                job.warnings.append(f"text truncated to {limit} tokens for the {FEATURES[source].encoder} encoder")
                if may_cut in (False, "do_not_truncate"):
                    job.fail(PostError(f"the text has over {limit} tokens, and truncation is off"))

    def save_pretrained(self, save_directory: str | PathLike, **kwargs: Any) -> None:
        self.model.save_pretrained(save_directory, **kwargs)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> CommitInfo:
        return self.model.push_to_hub(repo_id, **kwargs)


def _as_asked(result: Result, options: dict[str, Any]) -> Result | list[Result]:
    if "top_k" not in options or "error" in result:
        return result
    (other,) = set(LABELS) - {result["label"]}
    scores = {result["label"]: result["score"], other: 1 - result["score"]}
    return [{"label": label, "score": score} for label, score in scores.items()][: options["top_k"]]


def _is_dataframe_row(inputs: Any) -> bool:
    is_series = hasattr(inputs, "iloc") and inputs.ndim == 1
    return is_series and bool(with_keys(inputs.to_dict(), KEYS).keys() & {"text", *IMAGE_KEYS})


def _rows(inputs: Any) -> Iterable[Any]:
    if hasattr(inputs, "iterrows"):  # A DataFrame iterates over its column names, which would be scored as posts.
        return inputs.to_dict("records")
    if not hasattr(inputs, "__iter__"):  # Such as a KeyDataset.
        return (inputs[number] for number in range(len(inputs)))
    image: Any = (inputs.features or {}).get("image") if hasattr(inputs, "cast_column") else None
    if getattr(image, "decode", False):  # A Dataset would raise on one damaged picture, and decode every repeat.
        return inputs.cast_column("image", type(image)(decode=False))
    return inputs
