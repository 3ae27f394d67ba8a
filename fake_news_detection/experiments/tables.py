"""Which runs make each table. The first line of a table is what the others are tested against."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from modeling_llm_mrd.configuration_llm_mrd import LLMMRDConfig
from modeling_shared.posts.post import VIEWS

from .plain_encoders import plain_encoders
from .runs import PSEUDO_LABEL_SHARES, Margins, Runs

# Beside the defaults: lambda 0.5, tau 2, alpha 0.5, 12 heads and a mask rate of 0.5.
SWEEPS: dict[str, tuple[str, list[float]]] = {
    "distillation_weight": ("lambda", [0.1, 2.0]),
    "kl_temperature": ("tau", [1.0, 8.0]),
    "kl_weight": ("alpha", [0.1, 0.9]),
    "num_attention_heads": ("heads", [4, 24]),
}
MODELS = {"LLM-MRD": "llm-mrd", "GLPN-LLM": "glpn"}
MASK_RATES = (0.1, 0.3, 0.7, 0.9)
ASKED_SHARES = (0.1, 0.2, 0.35)
FEW_LABELS = 200
NO_VERDICTS = "unmeasured: there are no pseudo labels"
NO_SIMPLE_PROMPTS = "unmeasured: needs --simple_prompts"

# A line's margins (in `trust`, its scores) for each seed, or why it has none.
Lines = dict[str, list[np.ndarray] | str]


@dataclass
class Experiment:
    runs: Runs
    seeds: list[int]
    # The same posts, annotated with `--simple-prompt`.
    simple: Runs | None = None
    # By name, those in the tables of whole checkpoints.
    models: dict[str, str] = field(default_factory=MODELS.copy)

    def student(self, mode: str = "network", **changes: Any) -> list[np.ndarray]:
        return [self.runs.model(seed, model="llm-mrd", **changes)[mode] for seed in self.seeds]

    def as_trained(self, model: str, **settings: Any) -> list[Margins]:
        return [self.runs.as_trained(seed, model, **settings) for seed in self.seeds]

    def graph(self, mode: str, **changes: Any) -> list[np.ndarray]:
        return [self.runs.model(seed, model="glpn", **changes)[mode] for seed in self.seeds]


def main_table(experiment: Experiment) -> Lines:
    """Both models and the plain baselines, each trained on the training split alone."""
    baselines: Lines = {name: [margins] for name, margins in experiment.runs.baselines().items()}
    return baselines | {
        "LLM-MRD": experiment.student("default"),
        "LLM-MRD, the network alone": experiment.student(),
        "GLPN-LLM": experiment.graph("default"),
        "GLPN-LLM, the network alone": experiment.graph("network"),
    }


def trust_table(experiment: Experiment) -> Lines:
    """The models as `fake-news train` leaves them, with validation on what was new to them."""
    return {
        name: [results["scores"] for results in experiment.as_trained(model)]
        for name, model in experiment.models.items()
    }


def verdicts_table(experiment: Experiment) -> Lines:
    """What the teacher's verdicts add to those models, on the test posts that have one."""
    test = experiment.runs.splits["test"]
    verdicts = np.array([row.columns.get("pseudo_label", 0.5) - 0.5 for row in test])
    if not verdicts.any():
        return {"with verdicts": NO_VERDICTS}
    lines: Lines = {"the teacher alone": [verdicts]}
    for name, model in experiment.models.items():
        results = experiment.as_trained(model)
        lines[name] = [one["default"] for one in results]
        for share in ASKED_SHARES:
            lines[f"{name}, asking about {share:.0%}"] = [_ask_least_sure(one, verdicts != 0, share) for one in results]
        lines[f"{name}, with every verdict"] = [one["with verdicts"] for one in results]
    return lines


def _ask_least_sure(results: Margins, has_verdict: np.ndarray, share: float) -> np.ndarray:
    sureness = np.abs(results["default"])
    is_asked = sureness <= np.quantile(sureness[has_verdict], share)
    return np.where(is_asked, results["with verdicts"], results["default"])


def stand_in_table(experiment: Experiment) -> Lines:
    """Models that learn from the teacher's verdicts in place of labels, on the test posts that have a verdict."""
    splits = experiment.runs.splits
    if not all(any("pseudo_label" in row.columns for row in splits[name]) for name in ("train", "test")):
        return {"with verdicts": "unmeasured: needs pseudo labels in train and test"}
    if not experiment.runs.options(model="llm-mrd").lets_teacher_stand_in():
        return {"with verdicts": "unmeasured: the paper presets do not train on pseudo labels"}
    cases: dict[str, dict[str, Any]] = {
        "the teacher and no labels": {"labels": 0},
        f"the teacher and {FEW_LABELS} labels": {"labels": FEW_LABELS},
        f"{FEW_LABELS} labels alone": {"labels": FEW_LABELS, "with_teacher": False},
    }
    return {
        f"{name}, from {case}": [results["default"] for results in experiment.as_trained(model, **settings)]
        for name, model in experiment.models.items()
        for case, settings in cases.items()
    }


def teacher_table(experiment: Experiment) -> Lines:
    """Whether the teacher's chains help LLM-MRD's network."""
    lines: Lines = {"LLM-MRD": experiment.student()}
    if any(experiment.runs.has(f"{view}_reasoning_embedding") for view in VIEWS):
        lines["without the LLM"] = experiment.student(without_chains=True)
    else:
        lines["without the LLM"] = "unmeasured: there are no chains"
    if experiment.simple:
        lines["without the reasoning prompts"] = Experiment(experiment.simple, experiment.seeds).student()
    else:
        lines["without the reasoning prompts"] = NO_SIMPLE_PROMPTS
    return lines


def ablations_table(experiment: Experiment) -> Lines:
    """LLM-MRD's network, less one part. A view that has no chains loses only the cross-entropy of its term."""
    lines = teacher_table(experiment)
    has_pictures = any(row.picture for row in experiment.runs.splits["train"])
    views = list(VIEWS) if has_pictures else ["text"]
    others = {view: [other for other in VIEWS if other != view] for view in VIEWS}
    for view in views:
        lines[f"without L_{view}"] = experiment.student(distilled_views=others[view], use_wording=False)
    if has_pictures:
        for view in views:
            lines[f"without the {view} view"] = experiment.student(views=others[view], use_wording=False)
    lines["without attention"] = experiment.student(use_attention=False, use_wording=False)
    lines["without feature extractors"] = experiment.student("network", **_plain_encoder_options(experiment.runs))
    return lines


def _plain_encoder_options(runs: Runs) -> dict[str, Any]:
    """The options for the same student and schedule, on untrained encoders."""
    options = runs.options(model="llm-mrd")
    plain = {"preset": "compact", "clip_encoder": None, "image_size": None, "use_wording": False}
    plain |= plain_encoders(str(options.encoder("text")), runs.folder)
    schedule = {
        name: value
        for name, value in options.settings().items()
        if name not in ("seed", "model", "hold_out", "use_verdicts")
    }
    config = LLMMRDConfig(**options.settings_for(LLMMRDConfig))  # So that `compact` fills in none of its own.
    shape = {"hidden_size": config.hidden_size, "feature_dropout": config.feature_dropout}
    return schedule | shape | plain


def sweeps_table(experiment: Experiment) -> Lines:
    """LLM-MRD's network, with one setting changed."""
    lines: Lines = {"LLM-MRD": experiment.student()}
    for option, (symbol, values) in SWEEPS.items():
        for value in values:
            lines[f"{symbol} = {value:g}"] = experiment.student("network", use_wording=False, **{option: value})
    return lines


def glpn_table(experiment: Experiment) -> Lines:
    """GLPN-LLM's network and its comparisons, transductive as in the paper."""
    lines: Lines = {
        "GLPN": experiment.graph("transductive 0.0"),
        "FCN": experiment.graph("transductive 0.0", variant="fcn"),
        "FCN-LP": experiment.graph("transductive 0.0", variant="fcn-lp-llm"),
    }
    if not experiment.runs.has("pseudo_label"):
        return lines | {"with an LLM": NO_VERDICTS}
    verdicts = np.array([row.columns.get("pseudo_label", 0.5) - 0.5 for row in experiment.runs.held_out])
    return lines | {
        "GLPN-LLM": experiment.graph("transductive 0.05"),
        "FCN-LP + LLM": experiment.graph("transductive 0.05", variant="fcn-lp-llm"),
        "the LLM alone; real where it gave no verdict": [verdicts],
    }


def hmcan_table(experiment: Experiment) -> Lines:
    """HMCAN, and the graph networks on its features, transductive as in the paper."""
    runs = experiment.runs
    folders = {seed: runs.feature_model(seed) for seed in experiment.seeds}

    def graph(share: float, **changes: Any) -> list[np.ndarray]:
        settings = {"model": "glpn", "use_wording": False, **changes}
        results = [runs.model(seed, feature_model=folder, **settings) for seed, folder in folders.items()]
        return [margins[f"transductive {share}"] for margins in results]

    lines: Lines = {
        "HMCAN": [runs.saved_model(folder) for folder in folders.values()],
        "FCN-LP (HMCAN)": graph(0.0, variant="fcn-lp-llm"),
        "GLPN (HMCAN)": graph(0.0),
    }
    if not runs.has("pseudo_label"):
        return lines | {"with an LLM": NO_VERDICTS}
    return lines | {"FCN-LP (HMCAN) + LLM": graph(0.05, variant="fcn-lp-llm"), "GLPN-LLM (HMCAN)": graph(0.05)}


def glpn_sweeps_table(experiment: Experiment) -> Lines:
    """GLPN-LLM's network, transductive, with one setting changed."""
    has_pseudo_labels = experiment.runs.has("pseudo_label")
    mode = "transductive 0.05" if has_pseudo_labels else "transductive 0.0"
    lines: Lines = {"GLPN-LLM": experiment.graph(mode)}
    for rate in MASK_RATES:
        lines[f"mask rate {rate}"] = experiment.graph(mode, mask_rate=rate, use_wording=False)
    if has_pseudo_labels:
        for share in PSEUDO_LABEL_SHARES:
            lines[f"pseudo-label share {share:g}"] = experiment.graph(f"transductive {share}")
    simple = experiment.simple
    if simple and simple.has("pseudo_label"):
        return lines | {"the simple prompt": Experiment(simple, experiment.seeds).graph("transductive 0.05")}
    return lines | {"the simple prompt": NO_SIMPLE_PROMPTS}


def grouped_table(experiment: Experiment) -> Lines:
    """Five folds outside the test split: copies of a picture or text are in one fold, and count once."""
    runs = experiment.runs
    seeds = experiment.seeds
    baselines = [runs.cross_validated_baselines(seed) for seed in seeds]
    lines: Lines = {name: [of_seed[name] for of_seed in baselines] for name in baselines[0]}
    for name, model in experiment.models.items():
        lines[name] = [runs.cross_validated(seed, model=model)["default"] for seed in seeds]
    return lines


# A function's docstring is printed above its table.
TABLES: dict[str, Callable[[Experiment], Lines]] = {
    "main": main_table,
    "trust": trust_table,
    "verdicts": verdicts_table,
    "stand-in": stand_in_table,
    "hmcan": hmcan_table,
    "teacher": teacher_table,
    "ablations": ablations_table,
    "sweeps": sweeps_table,
    "glpn": glpn_table,
    "glpn-sweeps": glpn_sweeps_table,
    "grouped": grouped_table,
}
