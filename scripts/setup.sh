#!/usr/bin/env bash
# Make .venv, install this package in it (with any extras named, as in "[dev]"), and put it on PATH. Source this file.
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
[ -x .venv/bin/python ] || python3 -m venv .venv
export PATH="$PWD/.venv/bin:$PATH"
python -m pip install --quiet --editable ".${1:-}"
