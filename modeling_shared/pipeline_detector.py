"""The "fake-news-detection" pipeline."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, field
from itertools import compress, islice
from os import PathLike
from pathlib import Path
from typing import Any

from transformers import Pipeline

from .feature_store import FeatureStore, in_steps
from .features import FEATURES, collate, source_of
from .memory import Memory
from .memory_matches import Match, decide
from .pictures import is_blank
from .post_error import PostError
from .posts import LABELS, Post, with_keys
from .processing_post import PostProcessor
from .trust import Rule, margins_of, unfamiliar_kinds

KEYS = ("id", "text", "image")
POSTS_PER_BATCH = 128
# The student pads and copies its posts' tokens: 150 MB for a whole batch.
POSTS_PER_CPU_STEP = 32

Result = dict[str, Any]


@dataclass
class Job:
    """One input on its way through the pipeline."""

    result: Result
    item: Any = None
    post: Post | None = None
    features: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def fail(self, error: Exception) -> None:
        self.post = None
        self.result.update(label=None, score=None, fake_probability=None, unsure=True, error=str(error))


class FakeNewsPipeline(Pipeline):
    """Scores posts: a string, a dict with "text", "image" and "id", or any iterable of those.

    A list or Dataset gives a list, and a generator gives a generator, in order. A bad post raises when it comes
    alone; among others it gets an "error" and a null "label". With `transductive`, a GLPN checkpoint links the
    posts of a call to one another, and reads their "pseudo_label" and "pseudo_confidence". With `memory`, a folder
    or a `Memory`, a post that matches an earlier verdict takes its label. `target_error` is the share of decided posts
    that may be wrong, and `fake_share` the share of fakes that the feed is expected to have.
    """

    # The processor follows from the model's config.
    _load_processor = False
    _load_tokenizer = False
    _load_image_processor = False
    _load_video_processor = False
    _load_feature_extractor = False
    _opened: Memory | None = None

    def __init__(self, model: Any, **kwargs: Any) -> None:
        # Not `model.processor`: remote code may be loaded once for each class, and its errors must be ours to catch.
        super().__init__(model, **{**kwargs, "processor": PostProcessor.for_model(model)})

    def __call__(self, inputs: Any, batch_size: int | None = None, **options: Any) -> Any:
        if batch_size is None:
            batch_size = POSTS_PER_BATCH if self._batch_size is None else self._batch_size
        if batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}")
        options = self._forward_params | self._sanitize_parameters(**options)[1]
        if (
            hasattr(inputs, "iloc")
            and inputs.ndim == 1
            and with_keys(inputs.to_dict(), KEYS).keys() & {"text", "image"}
        ):
            inputs = inputs.to_dict()  # One row of a DataFrame.
        if isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable):
            result = next(self._stream([inputs], batch_size, **options))
            if "error" in result:
                raise PostError(result["error"])
            return result
        results = self._stream(_rows(inputs), batch_size, **options)
        return list(results) if isinstance(inputs, Sized) else results

    def _stream(
        self,
        inputs: Iterable[Any],
        batch_size: int,
        transductive: bool = False,
        memory: Memory | None = None,
        target_error: float | None = None,
        fake_share: float | None = None,
    ) -> Iterator[Result]:
        rule = self.model.rule(target_error, fake_share)
        is_whole = self.model.has_graph or self.device.type != "cpu"
        batches = self._encoded_batches(iter(inputs), batch_size, transductive)
        # The encoders always go batch by batch, but a graph needs all of its posts at once.
        for jobs in [[job for batch in batches for job in batch]] if transductive else batches:
            for step in [jobs] if is_whole else in_steps(jobs, POSTS_PER_CPU_STEP):
                self._forward([job for job in step if job.post], rule, transductive)
            yield from map(self.postprocess, jobs, [[]] * len(jobs) if memory is None else _recall(jobs, memory))

    def _encoded_batches(self, inputs: Iterator[Any], batch_size: int, transductive: bool) -> Iterator[list[Job]]:
        store = FeatureStore(self.model, self.processor)
        while jobs := [self.preprocess(item, transductive) for item in islice(inputs, batch_size)]:
            store.fill(job.post for job in jobs if job.post)
            for job in jobs:
                try:
                    job.features |= (
                        store.features(job.post) | self.model.read_wording(job.post.text) if job.post else {}
                    )
                except PostError as error:
                    job.fail(error)
            readable = [job for job in jobs if job.post]
            self._warn_of_gaps(readable)
            for job, features in zip(readable, self.model.condense([job.features for job in readable]), strict=True):
                job.features = features
            yield jobs
            if len(jobs) == batch_size:
                store.forget_oldest()

    def _sanitize_parameters(
        self,
        transductive: bool | None = None,
        memory: Any = None,
        target_error: float | None = None,
        fake_share: float | None = None,
        local_files_only: bool = False,
        **unknown: Any,
    ) -> tuple[dict, dict, dict]:
        if unknown:
            raise TypeError(f"unexpected pipeline arguments: {', '.join(unknown)}")
        if transductive and not self.model.has_graph:
            raise ValueError("transductive scoring needs a GLPN checkpoint")
        self.model.rule(target_error, fake_share)  # A bad value is refused now, not at the first post.
        if isinstance(memory, str | PathLike):
            # Opening loads encoders and an index, which a folder named in call after call should not repeat.
            if self._opened is None or self._opened.folder != Path(memory).resolve():
                self._opened = Memory(memory, create=False)
                self._opened.descriptors.borrow(self.model.encoders, self.processor)
            memory = self._opened
        options = {
            "transductive": transductive,
            "memory": memory,
            "target_error": target_error,
            "fake_share": fake_share,
        }
        return {}, {name: value for name, value in options.items() if value is not None}, {}

    def preprocess(self, item: Any, transductive: bool = False) -> Job:
        item = {"text": item} if isinstance(item, str) else with_keys(item, KEYS) if isinstance(item, Mapping) else item
        job = Job({"id": item["id"]} if isinstance(item, Mapping) and "id" in item else {}, item)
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
            job.post, job.features = Post.of(item.get("text"), image), self.model.read_extras(item, transductive)
        except PostError as error:
            job.fail(error)
        return job

    def _forward(self, jobs: list[Job], rule: Rule, transductive: bool = False) -> None:
        if not jobs:
            return
        with self.device_placement(), self.get_inference_context()():
            features = collate([job.features for job in jobs], self.device)
            output = self.model(features=features, **({"transductive": True} if transductive else {}))
        texts = [job.post.text for job in jobs if job.post]
        distances = self.model.trust.distances(texts, [job.features for job in jobs])
        margins = margins_of(output.logits)
        unfamiliar = unfamiliar_kinds(distances, self.model.config.unfamiliar_above, margins + rule.shift)
        answers = (one.tolist() for one in rule.apply(margins, unfamiliar))
        for job, probability, unsure, kinds, reasons in zip(
            jobs, *answers, unfamiliar, self.model.explain(output), strict=True
        ):
            job.result.update(label=LABELS[probability > 0.5], score=max(probability, 1 - probability))
            job.result.update(fake_probability=probability, unsure=unsure, unfamiliar=kinds, **reasons)
        if output.wording_margins is not None:
            for job, probability in zip(jobs, output.wording_margins.float().sigmoid().tolist(), strict=True):
                job.result.update({"wording": {"fake_probability": probability}} if "wording" in job.features else {})

    def postprocess(self, job: Job, matches: list[Match]) -> Result:
        if matches:
            job.result.update(decide(matches))
            if error := job.result.pop("error", None):
                job.warnings.append(f"the memory alone decided: {error}")
                job.result["unsure"] = True
        return {**job.result, "evidence": [match.describe() for match in matches], "warnings": job.warnings}

    def _warn_of_gaps(self, jobs: list[Job]) -> None:
        for modality in ("text", "image"):
            names = set(self.model.config.features_of(modality))
            for job in jobs:
                if names and not names & job.features.keys():
                    job.warnings.append(f"no {modality}: scored without it")
                elif not names and job.post and job.post.key(modality):
                    job.warnings.append(f"this checkpoint ignores the {modality}")
        sources = {name: source_of(name, self.model.config.encoders) for name in self.model.config.features_of("text")}
        for source in dict.fromkeys(sources.values()):
            readers = [job for job in jobs if source in map(sources.get, job.features)]
            cuts = self.processor.too_long(source, [job.post.text for job in readers if job.post])
            limit, encoder = self.processor.token_limit(source), FEATURES[source].encoder
            for job in compress(readers, cuts):
                job.warnings.append(f"text truncated to {limit} tokens for the {encoder} encoder")

    def save_pretrained(self, save_directory: Any, **kwargs: Any) -> None:
        self.model.save_pretrained(save_directory, **kwargs)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> Any:
        return self.model.push_to_hub(repo_id, **kwargs)


def _recall(jobs: list[Job], memory: Memory) -> list[list[Match]]:
    """Each job's matches. The memory reads what it can of a post, even where the model does not."""
    posts: dict[int, Post] = {}
    problems: dict[int, PostError] = {}
    for number, job in enumerate(jobs):
        if job.post and job.post.picture:
            posts[number] = job.post
        elif isinstance(job.item, Mapping):
            for image in (job.item.get("image"), None):
                try:
                    posts[number] = Post.of(job.item.get("text"), image)
                    break
                except PostError as error:
                    problems.setdefault(number, error)
    matches: list[list[Match]] = [[] for _ in jobs]
    for number, (found, undecodable) in zip(posts, memory.recall(list(posts.values())), strict=True):
        matches[number] = found
        if (problem := undecodable or problems.get(number)) and jobs[number].post:
            jobs[number].warnings.append(f"matched without its picture: {problem}")
    return matches


def _rows(inputs: Any) -> Iterable[Any]:
    if hasattr(inputs, "iterrows"):  # A DataFrame iterates over its column names, which would be scored as posts.
        return inputs.to_dict("records")
    image: Any = (getattr(inputs, "features", None) or {}).get("image")
    if getattr(image, "decode", False):  # A Dataset would raise on one damaged picture, and decode every repeat.
        return inputs.cast_column("image", type(image)(decode=False))
    return inputs
