"""A dataset's README.md. Its header names the data files, so replacing it is what switches to new data."""

from pathlib import Path
from typing import Any

from huggingface_hub import DatasetCard, DatasetCardData
from yaml import YAMLError

from .audit.report import describe, quoted

FORMAT_VERSION = 1
_KEY = "fake_news_detection"

_COLUMNS = """\
| column | |
|---|---|
| `id`, `text` | as in the source |
| `image` | the picture's bytes, or null |
| `label` | 0 real, 1 fake, -1 unlabelled |
| `event`, `domain` | for splits and reports; never a feature |
| `{text,image,cross}_reasoning` | a language model's reasoning, or null |
| `{text,image,cross}_reasoning_embedding` | its sentence embedding |
| `pseudo_label`, `pseudo_confidence` | a language model's verdict, or null |"""


def is_dataset(folder: Path) -> bool:
    readme = folder / "README.md"
    return readme.is_file() and f"\n{_KEY}:" in readme.read_text(encoding="utf-8", errors="replace")


def read_card(folder: Path) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """What the card records about the dataset, and the files of each split."""
    if not is_dataset(folder):
        raise ValueError(
            f"{folder} is not a prepared dataset; make one with `fake-news prepare SOURCE PATH --output DIR`"
        )
    try:
        header = DatasetCard((folder / "README.md").read_text(encoding="utf-8")).data.to_dict()
        about = header[_KEY]
        if about["format_version"] > FORMAT_VERSION:
            raise ValueError(f"{folder} has format {about['format_version']}; upgrade fake-news-detection to open it")
        data_files = header["configs"][0]["data_files"]
        return about, {entry["split"]: entry["path"] for entry in data_files}
    except (YAMLError, LookupError, TypeError):
        raise ValueError(f"the header of {folder / 'README.md'} is damaged; prepare into another folder") from None


def render_card(about: dict[str, Any], files: dict[str, list[str]]) -> str:
    data_files = [{"split": split, "path": paths} for split, paths in files.items()]
    header = DatasetCardData(
        task_categories=["text-classification"],
        tags=["fake-news-detection"],
        configs=[{"config_name": "default", "data_files": data_files}],
    )
    header[_KEY] = {**about, "format_version": FORMAT_VERSION}
    sections = [
        f"---\n{header.to_yaml()}\n---",
        f"# Posts labelled fake or real: {about.get('source', 'table')}",
        about.get("credit", ""),
        "`fake-news` writes this card anew whenever the data changes.",
        f"## Columns\n\n{_COLUMNS}",
        _teacher_section(about.get("teacher", {})),
        describe(about),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _teacher_section(teacher: dict[str, list[dict[str, Any]]]) -> str:
    lines = []
    for column, sources in teacher.items():
        for source in sources:
            details = ", ".join(f"{key} {quoted(value)}" for key, value in source.items() if key != "prompt")
            lines.append(f"- `{column}`: {details}")
    if not lines:
        return ""
    intro = "## Teacher\n\nThese columns are model-made. Any prompts are in this file's header.\n\n"
    return intro + "\n".join(lines)
