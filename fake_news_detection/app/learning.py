"""Train a model on the desk's marks, in a process of its own, and switch to it when someone says so."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dataset_scripts.tables.writing import write_table
from modeling_llm_mrd.configuration_llm_mrd import LLMMRDConfig
from modeling_shared.pipeline_detector import FakeNewsPipeline

from ..checkpoints import BUNDLED, load_config, read_metrics
from .desk import Desk

MIN_MARKS_PER_LABEL = 10
_MARKS = "SELECT DISTINCT id, label FROM marked JOIN memory.verdicts USING (id) WHERE label IS NOT NULL"


class Learning:
    """`base` is the checkpoint that the app was started with. Each training starts from it again."""

    def __init__(self, desk: Desk, base: str, load: Callable[[str], FakeNewsPipeline]) -> None:
        self.desk = desk
        self.db = desk.db
        self.base = base
        self.load = load
        self.folder = self.db.folder / "models"
        self._in_use = f"the model in use in place of {base}"
        self._process: subprocess.Popen | None = None
        self._lock = threading.Lock()
        if name := self.db.setting(self._in_use):
            desk.use(load(str(self.folder / name)))

    def state(self) -> dict[str, Any]:
        is_training = self._process is not None and self._process.poll() is None
        in_use = self.db.setting(self._in_use) or None
        latest = self.db.setting("latest model")
        has_ended_well = bool(latest and (self.folder / latest / "config.json").exists())
        return {
            "marks": self._counts(),
            "needed": MIN_MARKS_PER_LABEL,
            "is_training": is_training,
            "in_use": self._describe(in_use),
            "offered": self._describe(latest) if has_ended_well and not is_training and latest != in_use else None,
            "failure": self._last_words() if latest and not (has_ended_well or is_training) else None,
        }

    def start(self) -> None:
        with self._lock:
            if self.state()["is_training"]:
                raise ValueError("a model is being trained already")
            if min(self._counts().values()) < MIN_MARKS_PER_LABEL:
                raise ValueError(f"mark at least {MIN_MARKS_PER_LABEL} fake posts and as many real ones first")
            self._delete_unused()
            run = Path(tempfile.mkdtemp(prefix="model-", dir=self.folder))
            command = [
                sys.executable,
                "-P",
                "-m",
                f"{__package__}.learning_process",
                str(self._write_marks()),
                str(run),
            ]
            if self.base != BUNDLED and isinstance(load_config(self.base), LLMMRDConfig):
                command.append(self.base)
            with (self.folder / "log.txt").open("wb") as log:
                self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            self.db.set("latest model", run.name)

    def switch(self, name: str | None) -> None:
        """To the model that is offered, or with None back to the first."""
        with self._lock:
            offered = self.state()["offered"]
            if name and name != (offered and offered["name"]):
                raise ValueError("that model is no longer on offer")
            self.desk.use(self.load(str(self.folder / name) if name else self.base))
            self.db.set(self._in_use, name or "")

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def _counts(self) -> dict[str, int]:
        counts = Counter(row["label"] for row in self.db.rows(_MARKS))
        return {label: counts[label] for label in ("fake", "real")}

    def _describe(self, name: str | None) -> dict[str, Any]:
        metrics = read_metrics(str(self.folder / name) if name else self.base)
        return {"name": name, "scores": metrics.get("validation"), "trust": metrics.get("training", {}).get("trust")}

    def _write_marks(self) -> Path:
        """As a table. Imported fact-checks are left out, since they are unlike the posts of a feed."""
        folder = self.folder / "marks"
        folder.mkdir()
        rows = []
        for verdict in filter(None, (self.desk.memory.get(row["id"]) for row in self.db.rows(_MARKS))):
            row = {name: verdict[name] for name in ("id", "text", "label")}
            if thumbnail := verdict["thumbnail"]:
                row["image"] = f"{hashlib.sha256(thumbnail).hexdigest()}.jpg"
                (folder / row["image"]).write_bytes(thumbnail)
            rows.append(row)
        write_table(rows, folder / "marks.jsonl")
        return folder / "marks.jsonl"

    def _delete_unused(self) -> None:
        self.folder.mkdir(exist_ok=True)
        used = self.db.column("SELECT value FROM settings WHERE name != 'latest model'")
        for folder in self.folder.iterdir():
            if folder.is_dir() and folder.name not in used:
                shutil.rmtree(folder)

    def _last_words(self) -> str:
        lines = (self.folder / "log.txt").read_text(errors="replace").strip().splitlines()
        has_failed = self._process is not None and self._process.returncode == 1
        return lines[-1] if lines and has_failed else "it was stopped before it ended"
