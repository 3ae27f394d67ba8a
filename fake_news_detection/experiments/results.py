"""A table's margins as Markdown: mean and spread over seeds, and a significance test."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import expit

from dataset_scripts.copies import copy_units, copy_weights
from dataset_scripts.corpus import Row

from ..evaluation.metrics import SCORES, Metrics, compute_metrics, resample, weighted_scores
from .runs import TRUST_SCORES
from .tables import TABLES, Experiment, Lines

TEST_SCORES = {"accuracy": "test accuracy", "f1_fake": "F1 fake", "f1_real": "F1 real", "auc": "AUC"}


def render(name: str, experiment: Experiment, with_test: bool) -> str:
    """Run the table of this name, and return it as Markdown under its description."""
    lines = TABLES[name](experiment)
    runs = experiment.runs
    if name == "grouped":
        counts = f"n = {len(runs.development):,} in {len(set(runs.groups)):,} groups"
        table = _grouped(lines, runs.development)
    elif name == "trust":
        counts = f"n = {len(runs.development):,} (train and validation), {len(runs.splits['test']):,} (test)"
        table = _trust(lines, with_test)
    elif name in ("verdicts", "stand-in"):
        has_verdict = np.array([with_test and "pseudo_label" in row.columns for row in runs.splits["test"]], dtype=bool)
        counts = f"n = {has_verdict.sum():,} (test)"
        table = _on_some_posts(lines, runs.splits["test"], has_verdict)
    else:
        validation = runs.splits["validation"]
        test = runs.splits["test"] if with_test else []
        counts = f"n = {len(validation):,} (validation), {len(test):,} (test)"
        table = _held_out(lines, validation, test)
    seeds = ", ".join(map(str, experiment.seeds))
    return f"{TABLES[name].__doc__}\n{counts}; seeds {seeds}.\n\n{_markdown(table)}"


def p_value(is_right: np.ndarray, baseline_is_right: np.ndarray, rows: list[Row]) -> float:
    """The two-sided p-value for equal accuracy, by a paired bootstrap of posts and seeds. Arrays are (seeds, posts)."""
    rng = np.random.default_rng(1)
    gains = is_right.astype(float) - baseline_is_right
    even_chances = np.full(len(gains), 1 / len(gains))
    blocks = []
    for post_weights in resample(copy_units(rows).tolist()):
        seed_weights = rng.multinomial(len(gains), even_chances, len(post_weights))
        gain_by_seed = post_weights @ gains.T
        blocks.append((seed_weights * gain_by_seed).sum(1))
    differences = np.concatenate(blocks)
    smaller_tail = min((differences <= 0).sum(), (differences >= 0).sum())
    return min(1, 2 * (smaller_tail + 1) / (len(differences) + 1))


def mean_and_spread(values: Sequence[float | None]) -> str:
    if None in values:
        return ""
    numbers = np.array(values)
    text = f"{numbers.mean():.3f}"
    if len(values) > 1:
        text += f" ± {numbers.std(ddof=1):.3f}"
    return text


def _cells(metrics_by_seed: list[Metrics], scores: Iterable[str]) -> list[str]:
    return [mean_and_spread([metrics[score] for metrics in metrics_by_seed]) for score in scores]


def _markdown(table: list[list[str]]) -> str:
    header, *body = table
    rule = ["---"] * len(header)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, rule, *body])


def _held_out(lines: Lines, validation: list[Row], test: list[Row]) -> list[list[str]]:
    """Each line's scores on validation; and if there are `test` rows, on those and against the first line."""
    baseline = next(iter(lines))
    size = len(validation)
    validation_labels = np.array([row.label for row in validation])
    test_labels = np.array([row.label for row in test])

    def is_right_on_test(name: str) -> np.ndarray:
        predictions = np.array(lines[name])[:, size:] > 0
        return predictions == test_labels

    header = ["", "validation accuracy", "validation AUC"]
    if test:
        header += [*TEST_SCORES.values(), f"p, against {baseline}"]
    table = [header]
    for name, seeds in lines.items():
        if isinstance(seeds, str):
            blanks = [""] * (len(header) - 2)
            table.append([name, seeds, *blanks])
            continue
        metrics = [compute_metrics(validation_labels, expit(margins[:size])) for margins in seeds]
        cells = _cells(metrics, ("accuracy", "auc"))
        if test:
            metrics = [compute_metrics(test_labels, expit(margins[size:])) for margins in seeds]
            cells += _cells(metrics, TEST_SCORES)
            if name == baseline:
                cells.append("")
            else:
                p = p_value(is_right_on_test(name), is_right_on_test(baseline), test)
                cells.append(f"{p:.3f}")
        table.append([name, *cells])
    return table


def _trust(lines: Lines, with_test: bool) -> list[list[str]]:
    table = [["", *lines]]
    for place, (split, score) in enumerate(TRUST_SCORES):
        if with_test or split != "test":
            values = [np.array(seeds)[:, place] for seeds in lines.values()]
            cells = ["" if np.isnan(one).any() else mean_and_spread(one.tolist()) for one in values]
            table.append([f"{split}: {SCORES[score]}", *cells])
    return table


def _on_some_posts(lines: Lines, rows: list[Row], chosen: np.ndarray) -> list[list[str]]:
    labels = np.array([row.label for row in rows])[chosen]
    table = [["", "test accuracy", "AUC"]]
    for name, seeds in lines.items():
        if isinstance(seeds, str):
            table.append([name, seeds, ""])
        elif chosen.any():
            metrics = [compute_metrics(labels, expit(margins[chosen])) for margins in seeds]
            table.append([name, *_cells(metrics, ("accuracy", "auc"))])
    return table


def _grouped(lines: Lines, rows: list[Row]) -> list[list[str]]:
    """Each line's AUC, with the copies of a picture or text weighed as one post."""
    labels = np.array([row.label for row in rows])
    weights = copy_weights(rows)[None]
    table = [["", "grouped AUC"]]
    for name, seeds in lines.items():
        aucs = [weighted_scores(labels, expit(margins), None, weights)["auc"][0] for margins in seeds]
        table.append([name, mean_and_spread(aucs)])
    return table
