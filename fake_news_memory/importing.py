"""Add a table of verdicts to a memory: every row that can be added, with a report on the others."""

from collections import Counter
from pathlib import Path

from tqdm.auto import tqdm

from dataset_scripts.corpus import Corpus

from .store.verdict_store import VerdictStore
from .store.verdicts import Verdict

VERDICTS_PER_COMMIT = 256


def add_verdicts(
    verdicts: dict[str, Verdict], folder: Path, report: Corpus, replace: bool, by: str | None
) -> Counter[str]:
    """Returns how many were "added", "replaced" and "unchanged". Those that are refused join `report.left_out`."""
    store = VerdictStore(folder)
    effects = {}
    for origin, verdict in verdicts.items():
        with report.reading(origin):
            effects[origin] = store.effect_of(verdict, replace)
    changes = [verdicts[origin] for origin, effect in effects.items() if effect != "unchanged"]
    if changes:
        from .memory import Memory  # Late: only a change needs the encoders.

        memory = Memory(folder)
        with tqdm(desc="Adding", unit=" verdicts", total=len(changes), delay=5, mininterval=1) as bar:
            for start in range(0, len(changes), VERDICTS_PER_COMMIT):
                added = memory.add(changes[start : start + VERDICTS_PER_COMMIT], replace, by)
                bar.update(len(added))
    return Counter(effects.values())
