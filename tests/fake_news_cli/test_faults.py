"""Kills, full disks and shared caches. Those of `annotate`, `detect` and the memory are tested beside them."""

import errno
import resource
import subprocess
import sys
from contextlib import contextmanager

import pytest
from helpers import COMPACT, json_lines, noise, train, train_arguments, weights_of, write_csv

from dataset_scripts.storage import read_dataset
from modeling_shared.saving.atomic_files import staging_folder, write_text

# Runs `fake-news`, and kills it just before it puts a file of this name in place.
KILLED_AT = """
import os, pathlib, signal, sys
from fake_news_cli.main import main

replace = pathlib.Path.replace
pathlib.Path.replace = lambda a, b: os.kill(os.getpid(), signal.SIGKILL) if b.name == sys.argv[1] else replace(a, b)
main(sys.argv[2:])
"""


def killed_at(name, *arguments):
    run = subprocess.run([sys.executable, "-c", KILLED_AT, name, *map(str, arguments)], capture_output=True, text=True)
    assert run.returncode == -9, run.stderr


@contextmanager
def disk_full_at(size):
    """No file can grow past `size`: writes fail, as they do on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def posts(folder, count):
    return write_csv(
        folder / f"{count}.csv", [{"text": noise(i), "label": ("real", "fake")[i % 2]} for i in range(count)]
    )


def test_prepare_killed_or_out_of_disk_leaves_the_old_dataset(cli, tmp_path):
    output = ["--output", tmp_path / "data"]
    cli("prepare", "table", posts(tmp_path, 20), *output)
    command = ["prepare", "table", posts(tmp_path, 2000), *output]
    killed_at("README.md", *command)
    with disk_full_at(50_000):
        assert str(errno.EFBIG) in cli(*command, code=1).err
    assert len(read_dataset(tmp_path / "data").rows) == 20
    cli(*command)
    assert len(read_dataset(tmp_path / "data").rows) == 2000
    assert len(list((tmp_path / "data").rglob("*.parquet"))) == 3
    assert not list((tmp_path / "data").rglob(".staging*"))


def test_a_live_runs_staging_folder_is_left_alone(tmp_path):
    with staging_folder(tmp_path) as live:
        write_text(tmp_path / "a.txt", "a")
        assert live.is_dir()
    assert [file.name for file in tmp_path.iterdir()] == ["a.txt"]


def test_train_killed_while_it_saves_gives_no_score_and_then_finishes(compact, dataset, cli, tmp_path):
    command = ["train", *train_arguments(dataset, tmp_path / "run", *COMPACT)]
    killed_at("config.json", *command)
    assert "not a checkpoint" in cli("detect", posts(tmp_path, 2), "--model", tmp_path / "run", code=1).err
    assert "Resuming" in cli(*command).err
    assert weights_of(tmp_path / "run") == weights_of(compact)


@pytest.mark.parametrize("full", ["cache", "checkpoint"])
def test_train_out_of_disk_is_a_clear_error_and_keeps_the_old_checkpoint(full, compact, dataset, cli, tmp_path):
    run = train(dataset, tmp_path / "run", *COMPACT, "--epochs", 1)
    old, cache = weights_of(run), ["--cache_dir", tmp_path / "cache"] if full == "cache" else []
    with disk_full_at(50_000):
        assert "File too large" in cli("train", *train_arguments(dataset, run, *COMPACT, *cache), code=1).err
    assert weights_of(run) == old
    assert weights_of(train(dataset, run, *COMPACT, *cache)) == weights_of(compact)


def test_detect_and_memory_out_of_disk_lose_nothing(compact, cli, tmp_path):
    memory, table, output = ["--memory", tmp_path / "memory"], posts(tmp_path, 400), tmp_path / "out.jsonl"
    cli("memory", "add", posts(tmp_path, 3), *memory)
    with disk_full_at(100_000):
        assert "File too large" in cli("detect", table, "--model", compact, "--output", output, code=1).err
        assert "error: " in cli("memory", "add", table, *memory, code=1).err
    assert not output.exists() and len(json_lines(cli("memory", "list", *memory).out)) == 3
    assert "Resuming" in cli("detect", table, "--model", compact, "--output", output).err
    assert [one["text"] for one in json_lines(output.read_text())] == [noise(i) for i in range(400)]


def test_two_jobs_on_one_empty_cache_train_alike(compact, dataset, tmp_path):
    cache = ["--cache_dir", tmp_path / "cache"]
    commands = (["train", *train_arguments(dataset, tmp_path / name, *COMPACT, *cache)] for name in "ab")
    jobs = [subprocess.Popen([sys.executable, "-m", "fake_news_cli", *command]) for command in commands]
    assert [job.wait(300) for job in jobs] == [0, 0]
    assert weights_of(tmp_path / "a") == weights_of(tmp_path / "b") == weights_of(compact)
