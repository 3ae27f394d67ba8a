"""Prompts, and how a post is quoted in one."""

import json
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

from modeling_shared.posts.post import HAN

MAX_POST_CHARACTERS = 4000
PLACEHOLDER = "{post}"
LANGUAGES = ("en", "zh")

# What could open a chat template's own markers, as in "<|im_end|>", "<image>" or "[/INST]".
_MARKER_START = re.compile(r"<|\[(?=/?[A-Z_]+\])")


def load_prompts(language: str, replacements: Path | None = None) -> dict[str, str]:
    prompts = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))[language]
    if replacements is None:
        return prompts
    try:
        own = tomllib.loads(replacements.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{replacements} is not TOML in UTF-8: {error}") from None
    own = own.get(language, {}) if own.keys() <= set(LANGUAGES) else own
    if not own:
        raise ValueError(f"{replacements} has no prompts for the language {language!r}")
    for name, prompt in own.items():
        if name not in prompts or not isinstance(prompt, str):
            raise ValueError(f"{replacements}: {name!r} is not a prompt; the prompts are {', '.join(prompts)}")
        if (PLACEHOLDER in prompt) != (name != "image"):
            raise ValueError(f"{replacements}: every prompt but `image` must hold {PLACEHOLDER}; see {name!r}")
    return prompts | own


def fill(prompt: str, text: str) -> str:
    """The prompt with the text quoted as a JSON string, from which nothing in it can break out."""
    quoted = json.dumps(text[:MAX_POST_CHARACTERS], ensure_ascii=False)
    return prompt.replace(PLACEHOLDER, _MARKER_START.sub(lambda start: f"\\u{ord(start[0]):04x}", quoted)).strip()


def language_of(texts: Sequence[str]) -> str:
    """Chinese where most texts have some, else English."""
    return "zh" if 2 * sum(map(bool, map(count_han, texts))) > len(texts) else "en"


def count_han(text: str) -> int:
    return len(re.findall(f"[{HAN}]", text))
