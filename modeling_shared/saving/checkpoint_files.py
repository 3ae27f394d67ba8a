"""Which files in a folder are a checkpoint's own, and how new ones replace them. No other file is ever touched."""

import filecmp
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .atomic_files import move_file, write_text

CONFIG_FILE = "config.json"
PROCESSOR_FILE = "processor_config.json"
WEIGHTS_FILE = "model.safetensors"
CARD_FILE = "README.md"
METRICS_FILE = "metrics.json"
# While a card has this line, it goes when its weights do.
GENERATED = "<!-- Written by fake-news-detection. Delete this line to keep your own changes. -->"
# Lists our files while they are being replaced, so that a save that was killed can be repeated.
UNFINISHED_SAVE = ".unfinished_save.json"


def embedded_folder(encoder: str) -> str:
    return f"encoders/{encoder}"


def adapter_folder(encoder: str) -> str:
    return f"adapters/{encoder}"


def is_generated(card: Path) -> bool:
    return card.is_file() and GENERATED.encode() in card.read_bytes()


def is_run_record(metrics_file: Path) -> bool:
    """Whether a metrics.json is one that we wrote. Each has a set of scores with this key, or is empty."""
    content = metrics_file.read_bytes() if metrics_file.is_file() else b""
    return b'"decided_share"' in content or content == b"{}\n"


def files_in(folder: Path) -> dict[str, Path]:
    """Every file under a folder, by its path from there."""
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}


def own_files(folder: Path) -> set[str]:
    """The files that saving a model or a processor wrote here, by their paths from the folder."""
    names = set(_read_json(folder / UNFINISHED_SAVE))
    processor = _read_json(folder / PROCESSOR_FILE)
    if processor.get("processor_class") == "PostProcessor":
        names |= {PROCESSOR_FILE, *_files_named_by(processor, folder)}
    config = _read_json(folder / CONFIG_FILE)
    if "fake-news-detection" in config.get("custom_pipelines", {}):
        index_file = f"{WEIGHTS_FILE}.index.json"
        shards = _read_json(folder / index_file).get("weight_map", {}).values()
        names |= {CONFIG_FILE, WEIGHTS_FILE, index_file, *shards, *_files_named_by(config, folder)}
    # A stranger's lists could name any file, and a subfolder may be a link to one that is shared.
    return {name for name in names if (folder / name).parent.resolve().is_relative_to(folder.resolve())}


def check_replaceable(folder: Path, names: Iterable[str]) -> None:
    """Refuse to write files of these names where any of them is the user's."""
    if folder.is_file():
        raise ValueError(f"{folder} is a file; choose another folder")
    own = own_files(folder)
    for name in sorted(names):
        if name not in own and (folder / name).exists():
            raise ValueError(
                f"a checkpoint has a file named {name}, and the one in {folder} is not ours; choose another folder"
            )


def replace_checkpoint(staged: Path, folder: Path) -> None:
    """The config goes first and comes last, so a folder caught halfway does not load."""
    new_files = files_in(staged)
    changed = _differing(new_files, folder)
    check_replaceable(folder, changed)
    old_names = own_files(folder)
    write_text(folder / UNFINISHED_SAVE, json.dumps(dict.fromkeys(sorted({*old_names, *new_files}))))
    (folder / CONFIG_FILE).unlink(missing_ok=True)
    if any(name.endswith(".safetensors") for name in changed):
        _delete_run_records(folder)
    for name in old_names:
        _delete(folder, name)
    for name in sorted(new_files, key=lambda name: name == CONFIG_FILE):
        move_file(new_files[name], folder / name)
    (folder / UNFINISHED_SAVE).unlink()


def add_files(staged: Path, folder: Path) -> None:
    """Put a part of a checkpoint in place, beside the rest."""
    new_files = files_in(staged)
    changed = _differing(new_files, folder)
    check_replaceable(folder, changed)
    for name in changed:
        move_file(new_files[name], folder / name)


def _files_named_by(settings: dict[str, Any], folder: Path) -> set[str]:
    """The code, embedded encoders and adapters that a model's or a processor's config refers to."""
    classes = [*settings.get("auto_map", {}).values()]
    classes += [pipeline["impl"] for pipeline in settings.get("custom_pipelines", {}).values()]
    modules = [reference.partition(".")[0] for reference in classes]
    names = set()
    while modules:  # Release 0.1.0 wrote its code as many files, which import one another.
        file = folder / f"{modules.pop()}.py"
        if file.name not in names and file.is_file():
            names.add(file.name)
            modules += re.findall(r"^from \.(\w+) import", file.read_text(encoding="utf-8"), re.MULTILINE)
    for name, encoder in settings.get("encoders", {}).items():
        for key, part in {"location": embedded_folder(name), "adapter": adapter_folder(name)}.items():
            if key in encoder:
                names |= {f"{part}/{file}" for file in files_in(folder / part)}
    return names


def _differing(files: dict[str, Path], folder: Path) -> list[str]:
    """Those that the folder lacks, or has with other content."""
    return [
        name
        for name, path in files.items()
        if not ((folder / name).is_file() and filecmp.cmp(path, folder / name, shallow=False))
    ]


def _delete_run_records(folder: Path) -> None:
    """Scores must never describe other weights than their own."""
    if is_run_record(folder / METRICS_FILE):
        (folder / METRICS_FILE).unlink()
    if is_generated(folder / CARD_FILE):
        (folder / CARD_FILE).unlink()


def _delete(folder: Path, name: str) -> None:
    """Delete a file, and the subfolders that this leaves empty."""
    (folder / name).unlink(missing_ok=True)
    for parent in Path(name).parents[:-1]:
        if (folder / parent).is_dir() and not any((folder / parent).iterdir()):
            (folder / parent).rmdir()


def _read_json(path: Path) -> dict[str, Any]:
    """Empty for a file that is missing or holds anything but an object."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
