"""Join the source files that a checkpoint needs into one. Checkpoints do not carry this file.

With one file, the Hub serves the code in one request, and transformers loads each class once. It loads every file that
`auto_map` names on its own, with its own copy of what that imports.
"""

import ast
import inspect
import sys
from collections.abc import Iterable
from importlib import import_module
from importlib.util import resolve_name
from types import ModuleType

OUR_PREFIX = "modeling_"
_HEADER = '"""Written by fake-news-detection from its source files, each of which starts at a line of dashes."""'

Import = ast.Import | ast.ImportFrom


def bundle(module_names: Iterable[str]) -> str:
    """The source of these modules, each after all that it imports of ours, and under one block of imports."""
    modules: dict[str, ModuleType] = {}
    for name in module_names:
        _add_after_its_imports(import_module(name), modules)
    _check_names(modules.values())
    imports = [node for module in modules.values() for node in _imports(module) if not _our_module(node, module)]
    sections = [f"{_HEADER}\n\n{_merged(imports)}", *map(_body, modules.values())]
    return "\n\n\n".join(sections) + "\n"


def _add_after_its_imports(module: ModuleType, modules: dict[str, ModuleType]) -> None:
    if module.__name__ in modules:
        return
    for node in _imports(module):
        if name := _our_module(node, module):
            _add_after_its_imports(import_module(name), modules)
    modules[module.__name__] = module


def _imports(module: ModuleType) -> list[Import]:
    return [node for node in ast.parse(inspect.getsource(module)).body if isinstance(node, Import)]


def _our_module(node: Import, importer: ModuleType) -> str | None:
    """The full name of the module that an import reads, if it is one of ours."""
    if isinstance(node, ast.Import):
        return None
    name = resolve_name("." * node.level + (node.module or ""), importer.__package__)
    return name if name.startswith(OUR_PREFIX) else None


def _check_names(modules: Iterable[ModuleType]) -> None:
    """In one file they share one namespace."""
    owners: dict[str, ModuleType] = {}
    for module in modules:
        for name, value in vars(module).items():
            owner = owners.setdefault(name, module)
            if not name.startswith("__") and vars(owner)[name] is not value:
                raise ValueError(f"{owner.__name__} and {module.__name__} would share the name {name} in a checkpoint")


def _merged(imports: list[Import]) -> str:
    """A line for each library's module, the standard library's first."""
    names_by_start: dict[str, set[str]] = {}
    for node in imports:
        for alias in map(ast.unparse, node.names):
            if isinstance(node, ast.Import):
                names_by_start[f"import {alias}"] = set()
            else:
                names_by_start.setdefault(f"from {node.module} import", set()).add(alias)

    def order(start: str) -> tuple[bool, str]:
        module = start.split()[1]
        return module.partition(".")[0] not in sys.stdlib_module_names, module

    lines = [f"{start} {', '.join(sorted(names_by_start[start]))}" for start in sorted(names_by_start, key=order)]
    return "\n".join(line.rstrip() for line in lines)


def _body(module: ModuleType) -> str:
    """Its source less its imports, with its docstring as a comment."""
    source = inspect.getsource(module)
    tree = ast.parse(source)
    docstring = ast.get_docstring(tree)
    dropped = [*_imports(module), *(tree.body[:1] if docstring else [])]
    dropped_lines = {line for node in dropped for line in range(node.lineno, (node.end_lineno or node.lineno) + 1)}
    code = "\n".join(line for number, line in enumerate(source.split("\n"), 1) if number not in dropped_lines)
    heading = f"---- {module.__name__}: {docstring}" if docstring else f"---- {module.__name__}"
    comments = [f"# {line}".rstrip() for line in heading.splitlines()]
    return "\n".join([*comments, code.strip()])
