"""Write the code that a checkpoint carries."""

import shutil
from importlib import import_module
from pathlib import Path

PIPELINE_MODULE = "modeling_shared.pipeline_detector"


def write_code(module_names: list[str], path: Path) -> None:
    """One file with these modules and all that they import of ours. A checkpoint's own code is that file already."""
    if __name__ == "modeling_shared.saving.remote_code":
        path.write_text(import_module("modeling_shared.saving.bundling").bundle(module_names), encoding="utf-8")
    else:
        shutil.copyfile(__file__, path)
