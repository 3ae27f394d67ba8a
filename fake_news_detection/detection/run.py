"""Score a whole table: on every process of a launcher, and going on from where an earlier run stopped."""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from dataset_scripts.tables.table_posts import PostTable
from modeling_shared.pipeline_detector import Result

from ..checkpoints import load_pipeline
from .processes import Processes
from .records import detect_records
from .result_journal import describe_run, result_journal
from .second_opinion import Consultant, SecondOpinion

logger = logging.getLogger(__name__)

ANSWERS_SUFFIX = ".unfinished-answers"


@dataclass
class DetectOptions:
    model: str
    device: str | None = None
    memory: Path | None = None
    output: Path | None = None
    transductive: bool = False
    target_error: float | None = None
    fake_share: float | None = None
    use_verdicts: bool = False


@contextmanager
def table_results(
    table: PostTable, options: DetectOptions, consultant: Consultant | None = None
) -> Iterator[Iterator[Result] | None]:
    """Each row's result, in order. Only the first process gets them; the others get None, once they are done.

    With an `output`, results and the teacher's answers are kept beside it until the block ends well.
    """
    processes = Processes()
    is_first = processes.rank == 0
    if options.transductive and processes.count > 1:
        raise ValueError("--transductive links all the rows, so it runs in one process")
    if processes.count > 1 and is_first:
        logger.info("Scoring on %d processes", processes.count)
    rule = {name: getattr(options, name) for name in ("target_error", "fake_share", "use_verdicts")}
    device = options.device or processes.device
    detect = load_pipeline(options.model, device, transductive=options.transductive, **rule)

    opened_journal = None
    if options.output and is_first and not options.transductive:
        run = describe_run(detect.model, table, options.memory, rule)
        opened_journal = result_journal(options.output, table, run)
    with opened_journal or nullcontext() as journal:
        done = processes.from_first(journal.kept if journal else 0)
        if done and is_first:
            logger.info("Resuming after row %d", done)
        score = partial(detect_records, table, detect, options.memory)
        results = processes.map(score, islice(table.records(), done, None))
        if not is_first:
            deque(results, maxlen=0)
            yield None
            return
        if journal:
            results = journal.followed_by(results)
        answers_file = options.output.with_name(options.output.name + ANSWERS_SUFFIX) if options.output else None
        if consultant:
            # Scoring a few rows again would cut them out of the graph of all.
            opinion = SecondOpinion(consultant, table, detect, options.memory, can_weigh=not options.transductive)
            results = opinion.add_to(results, answers_file)
        yield results
        if consultant and answers_file:
            answers_file.unlink(missing_ok=True)
