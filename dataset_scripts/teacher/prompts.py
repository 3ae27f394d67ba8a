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
    """The built-in prompts of a language, with those in the user's file in their place."""
    built_in = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    prompts = tomllib.loads(built_in)[language]
    if replacements is None:
        return prompts
    try:
        custom = tomllib.loads(replacements.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{replacements} is not TOML in UTF-8: {error}") from None
    if custom.keys() <= set(LANGUAGES):  # The file has a table for each language.
        custom = custom.get(language, {})
    if not custom:
        raise ValueError(f"{replacements} has no prompts for the language {language!r}")
    for name, prompt in custom.items():
        if name not in prompts or not isinstance(prompt, str):
            raise ValueError(f"{replacements}: {name!r} is not a prompt; the prompts are {', '.join(prompts)}")
        needs_post = name != "image"
        if (PLACEHOLDER in prompt) != needs_post:
            raise ValueError(f"{replacements}: every prompt but `image` must hold {PLACEHOLDER}; see {name!r}")
    return prompts | custom


def fill(prompt: str, text: str) -> str:
    """The prompt with the text quoted as a JSON string, from which nothing in it can break out."""
    quoted = json.dumps(text[:MAX_POST_CHARACTERS], ensure_ascii=False)
    escaped = _MARKER_START.sub(lambda start: f"\\u{ord(start[0]):04x}", quoted)
    return prompt.replace(PLACEHOLDER, escaped).strip()


def language_of(texts: Sequence[str]) -> str:
    """Chinese where most texts have some, else English."""
    chinese_texts = sum(count_han(text) > 0 for text in texts)
    return "zh" if chinese_texts > len(texts) / 2 else "en"


def count_han(text: str) -> int:
    return len(re.findall(f"[{HAN}]", text))
