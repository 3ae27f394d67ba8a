"""The "fake-news-detection" pipeline."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, field
from importlib import import_module
from itertools import chain, compress, islice
from os import PathLike
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo
from torch import Tensor
from transformers import Pipeline

from .detector.modeling_detector import DetectorModel
from .detector.reasons import unsure_reason
from .detector.scoring import score
from .detector.unsure_rule import Rule
from .detector.verdicts import NO_CONFIDENCE, NO_VERDICT, Verdict, read_verdict
from .encoders.feature_store import FeatureStore, in_steps
from .encoders.features import FEATURES, source_of
from .encoders.processing_post import PostProcessor
from .posts.post import LABELS, UNLABELLED, Post, with_keys
from .posts.post_error import PostError
from .posts.values import is_blank

KEYS = ("id", "text", "image", "pseudo_label", "pseudo_confidence")
OPTIONS = ("transductive", "use_verdicts", "memory", "target_error", "fake_share")
POSTS_PER_BATCH = 128
POSTS_PER_CPU_STEP = 32  # The student pads and copies its posts' tokens: 150 MB for a whole batch.

Result = dict[str, Any]


@dataclass
class Job:
    """One input on its way through the pipeline. It has no `post` once it has failed."""

    item: Any
    result: Result
    post: Post | None = None
    features: dict[str, Tensor] = field(default_factory=dict)
    verdict: Verdict = NO_VERDICT
    warnings: list[str] = field(default_factory=list)

    def fail(self, error: PostError) -> None:
        self.post = None
        self.result.update(label=None, score=None, fake_probability=None, unsure=True, error=str(error))


class FakeNewsPipeline(Pipeline):
    """Scores posts: a string, a dict with "text", "image" and "id", or any iterable of those.

    A list or Dataset gives a list, and a generator gives a generator, in order. A bad post raises when it comes
    alone; among others it gets an "error" and a null "label".

    Args:
        transductive: link the posts of a call to one another, and read their pseudo labels. For GLPN.
        use_verdicts: also weigh each post's "pseudo_label" and "pseudo_confidence", as far as they proved right.
        memory: a folder or a `Memory` of earlier verdicts, to match the posts to.
        target_error: the share of decided posts that may be wrong.
        fake_share: the share of fakes that the feed is expected to have.
    """

    # The processor follows from the model's config.
    _load_processor = _load_tokenizer = _load_feature_extractor = False
    _load_image_processor = _load_video_processor = False
    _opened_memory: Any = None

    def __init__(self, model: DetectorModel, **kwargs: Any) -> None:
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
        if isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable):
            result = next(self._stream([inputs], batch_size, options))
            if "error" in result:
                raise PostError(result["error"])
            return result
        results = self._stream(_rows(inputs), batch_size, options)
        return list(results) if isinstance(inputs, Sized) else results

    def _sanitize_parameters(self, local_files_only: bool = False, **given: Any) -> tuple[dict, dict, dict]:
        if unknown := given.keys() - OPTIONS:
            raise TypeError(f"unexpected pipeline arguments: {', '.join(unknown)}")
        options = {name: value for name, value in given.items() if value is not None}
        if options.get("transductive") and not self.model.has_graph:
            raise ValueError("transductive scoring needs a GLPN checkpoint")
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
            self._opened_memory.share_encoders(self.model.encoders, self.processor)
        return self._opened_memory

    def _stream(self, inputs: Iterable[Any], batch_size: int, options: dict[str, Any]) -> Iterator[Result]:
        transductive = options.get("transductive", False)
        rule = self.model.rule(options.get("target_error"), options.get("fake_share"))
        batches: Iterable[list[Job]] = self._encoded_batches(iter(inputs), batch_size, options)
        if transductive:  # The encoders go batch by batch, but a graph needs all of its posts at once.
            batches = [list(chain.from_iterable(batches))]
        for jobs in batches:
            readable = [job for job in jobs if job.post]
            is_whole = self.model.has_graph or self.device.type != "cpu"
            for step in in_steps(readable, len(jobs) + 1 if is_whole else POSTS_PER_CPU_STEP):
                self._forward(step, rule, transductive)
            results = [self.postprocess(job) for job in jobs]
            if "memory" in options:
                options["memory"].revise([job.item for job in jobs], results)
            yield from results

    def _encoded_batches(self, inputs: Iterator[Any], batch_size: int, options: dict) -> Iterator[list[Job]]:
        store = FeatureStore(self.model, self.processor)
        while jobs := [self.preprocess(item, **options) for item in islice(inputs, batch_size)]:
            store.fill(job.post for job in jobs if job.post)
            for job in jobs:
                try:
                    if job.post:
                        job.features |= store.features(job.post) | store.wording(job.post)
                except PostError as error:
                    job.fail(error)
            readable = [job for job in jobs if job.post]
            self._warn_of_gaps(readable)
            self._warn_of_truncation(readable)
            for job, features in zip(readable, self.model.condense([job.features for job in readable]), strict=True):
                job.features = features
            yield jobs
            if len(jobs) == batch_size:
                store.forget_oldest()

    def preprocess(self, item: Any, transductive: bool = False, use_verdicts: bool = False, **_: Any) -> Job:
        item = {"text": item} if isinstance(item, str) else item
        item = with_keys(item, KEYS) if isinstance(item, Mapping) else item
        job = Job(item, {"id": item["id"]} if isinstance(item, Mapping) and "id" in item else {})
        try:
            if isinstance(item, PostError):  # A reader's stand-in for a row that it could not read.
                raise item
            if not isinstance(item, Mapping) or not item.keys() & {"text", "image"}:
                raise PostError('a post is a string, or a dict with "text", "image" or both')
            image = item.get("image")
            if not is_blank(image) and not self.model.config.features_of("image"):
                self.model.config.require_features(not is_blank(item.get("text")), True)
                job.warnings.append("this checkpoint was trained without pictures, and ignores the image")
                image = None
            job.post = Post.of(item.get("text"), image)
            job.features = self.model.read_extras(item, transductive)
            job.verdict = read_verdict(item) if use_verdicts else NO_VERDICT
        except PostError as error:
            job.fail(error)
        return job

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
            job.result["unsure_reason"] = unsure_reason(threshold, answers.unfamiliar[i]) if answers.unsure[i] else None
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

    def postprocess(self, job: Job) -> Result:
        return {**job.result, "evidence": [], "warnings": job.warnings}

    def _warn_of_gaps(self, jobs: list[Job]) -> None:
        """A post needs no picture, so the lack of one is no gap."""
        reads_text = bool(self.model.config.features_of("text"))
        for job in jobs:
            has_text = bool(job.post and job.post.text)
            if reads_text and not has_text:
                job.warnings.append("no text: scored without it")
            elif has_text and not reads_text:
                job.warnings.append("this checkpoint ignores the text")

    def _warn_of_truncation(self, jobs: list[Job]) -> None:
        sources = {name: source_of(name, self.model.config.encoders) for name in self.model.config.features_of("text")}
        for source in dict.fromkeys(sources.values()):
            readers = [job for job in jobs if source in map(sources.get, job.features)]
            are_cut = self.processor.too_long(source, [job.post.text for job in readers if job.post])
            limit = self.processor.token_limit(source)
            for job in compress(readers, are_cut):
                job.warnings.append(f"text truncated to {limit} tokens for the {FEATURES[source].encoder} encoder")

    def save_pretrained(self, save_directory: str | PathLike, **kwargs: Any) -> None:
        self.model.save_pretrained(save_directory, **kwargs)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> CommitInfo:
        return self.model.push_to_hub(repo_id, **kwargs)


def _is_dataframe_row(inputs: Any) -> bool:
    is_series = hasattr(inputs, "iloc") and inputs.ndim == 1
    return is_series and bool(with_keys(inputs.to_dict(), KEYS).keys() & {"text", "image"})


def _rows(inputs: Any) -> Iterable[Any]:
    if hasattr(inputs, "iterrows"):  # A DataFrame iterates over its column names, which would be scored as posts.
        return inputs.to_dict("records")
    image: Any = (getattr(inputs, "features", None) or {}).get("image")
    if getattr(image, "decode", False):  # A Dataset would raise on one damaged picture, and decode every repeat.
        return inputs.cast_column("image", type(image)(decode=False))
    return inputs
