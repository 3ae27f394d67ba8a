"""`python -m` this with a table of marks, a folder for the checkpoint, and optionally a checkpoint to start from."""

import shutil
import sys
from pathlib import Path

import psutil

from ..training.options import TrainingOptions
from ..training.run import train


def main(table: str, output: str, start: str | None = None) -> None:
    # So that reviewers do not wait for it.
    psutil.Process().nice(psutil.IDLE_PRIORITY_CLASS if sys.platform == "win32" else 19)
    try:
        train(TrainingOptions([table], output, init=start))
    except (ValueError, OSError) as error:
        sys.exit(" ".join(str(error).splitlines()))
    finally:
        shutil.rmtree(Path(table).parent)


if __name__ == "__main__":
    main(*sys.argv[1:])
