"""Imports point one way, and a checkpoint carries only what it needs."""

import ast
from importlib import import_module
from pathlib import Path

import pytest

# A package may import only those after it.
PACKAGES = [
    "fake_news_cli",
    "fake_news_detection",
    "fake_news_memory",
    "dataset_scripts",
    "modeling_glpn",
    "modeling_hmcan",
    "modeling_llm_mrd",
    "modeling_shared",
]


def imported_packages(files):
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))]
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return {name.partition(".")[0] for name in names}


@pytest.mark.parametrize("package", PACKAGES)
def test_imports_point_down(package):
    folder = Path(import_module(package).__file__).parent
    assert not imported_packages(folder.rglob("*.py")) & set(PACKAGES[: PACKAGES.index(package)])


def test_a_checkpoint_carries_little_code_and_no_memory(compact):
    files = list(compact.glob("*.py"))
    assert sum(len(file.read_text(encoding="utf-8").splitlines()) for file in files) <= 2800
    assert not imported_packages(files) & {*PACKAGES, "cv2", "sqlite3", "numba"}
