"""A table's margins as Markdown: mean and spread over seeds, and a significance test."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from dataset_scripts.copies import copy_units, copy_weights
from dataset_scripts.corpus import Row

from ..evaluation.metrics import SCORES, compute_metrics, resample, weighted_scores
from .tables import TABLES, Experiment, Lines

TEST_SCORES = {"accuracy": "test accuracy", "f1_fake": "F1 fake", "f1_real": "F1 real", "auc": "AUC"}
TRUST_SCORES = ("auc", "ece", "decided_share", "decided_error")


def render(name: str, experiment: Experiment, with_test: bool) -> str:
    lines, runs = TABLES[name](experiment), experiment.runs
    if name == "grouped":
        counts, table = (
            f"n = {len(runs.development):,} in {len(set(runs.groups)):,} groups",
            _grouped(lines, runs.development),
        )
    else:
        validation, test = runs.splits["validation"], runs.splits["test"] if with_test else []
        counts, table = (
            f"n = {len(validation):,} (validation), {len(test):,} (test)",
            _held_out(lines, validation, test),
        )
    about = f"{TABLES[name].__doc__}\n{counts}; seeds {', '.join(map(str, experiment.seeds))}."
    return "\n".join(
        [f"{about}\n", _markdown(table), *([render_trust(experiment, with_test)] if name == "main" else [])]
    )


def render_trust(experiment: Experiment, with_test: bool) -> str:
    """Calibration, and the posts that each model decides."""
    size, labels = len(experiment.runs.splits["validation"]), np.array([row.label for row in experiment.runs.held_out])
    part = slice(size, None) if with_test and size < len(labels) else slice(size)
    table = [["test" if part.start else "validation", *(SCORES[score] for score in TRUST_SCORES)]]
    for name, of in {"LLM-MRD": experiment.student, "GLPN-LLM": experiment.graph}.items():
        seeds = zip(of("default"), of("unsure"), strict=True)
        scores = [compute_metrics(labels[part], expit(margins[part]), unsure[part] > 0) for margins, unsure in seeds]
        table.append([name, *(mean_and_spread([one[score] for one in scores]) for score in TRUST_SCORES)])
    return _markdown(table)


def p_value(ours: np.ndarray, theirs: np.ndarray, rows: list[Row]) -> float:
    """Two-sided, for equal accuracy, from (seeds, posts) of right answers: a paired bootstrap of posts and seeds."""
    rng, gains, differences = np.random.default_rng(1), ours.astype(float) - theirs, []
    for weights in resample(copy_units(rows).tolist()):
        seeds = rng.multinomial(len(gains), np.full(len(gains), 1 / len(gains)), len(weights))
        differences.append((seeds * (weights @ gains.T)).sum(1))
    drawn = np.concatenate(differences)
    return min(1, 2 * (min((drawn <= 0).sum(), (drawn >= 0).sum()) + 1) / (len(drawn) + 1))


def mean_and_spread(values: Sequence[float | None]) -> str:
    if None in values:
        return ""
    numbers = np.array(values)
    return f"{numbers.mean():.3f}" + (f" ± {numbers.std(ddof=1):.3f}" if len(values) > 1 else "")


def _markdown(table: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [table[0], ["---"] * len(table[0]), *table[1:]])


def _held_out(lines: Lines, validation: list[Row], test: list[Row]) -> list[list[str]]:
    first, size = next(iter(lines)), len(validation)
    labels = np.array([row.label for row in validation + test])
    header = [
        "",
        "validation accuracy",
        "validation AUC",
        *([*TEST_SCORES.values(), f"p, against {first}"] if test else []),
    ]
    table = [header]
    for name, seeds in lines.items():
        if isinstance(seeds, str):
            table.append([name, seeds, *[""] * (len(header) - 2)])
            continue
        scores = [compute_metrics(labels[:size], expit(margins[:size])) for margins in seeds]
        cells = [mean_and_spread([one[score] for one in scores]) for score in ("accuracy", "auc")]
        if test:
            scores = [compute_metrics(labels[size:], expit(margins[size:])) for margins in seeds]
            cells += [mean_and_spread([one[score] for one in scores]) for score in TEST_SCORES]
            ours, theirs = ((np.array(some)[:, size:] > 0) == labels[size:] for some in (seeds, lines[first]))
            cells.append("" if name == first else f"{p_value(ours, theirs, test):.3f}")
        table.append([name, *cells])
    return table


def _grouped(lines: Lines, rows: list[Row]) -> list[list[str]]:
    labels, weights = np.array([row.label for row in rows]), copy_weights(rows)[None]
    table = [["", "grouped AUC"]]
    for name, seeds in lines.items():
        table.append(
            [name, mean_and_spread([weighted_scores(labels, expit(one), None, weights)["auc"][0] for one in seeds])]
        )
    return table
