#!/usr/bin/env bash
# Set up, and run the tests. Arguments go to pytest; --real-models adds those that download pretrained models.
set -euo pipefail
source "$(dirname "$0")/setup.sh" "[dev]"
OMP_NUM_THREADS=1 pytest --numprocesses 2 --dist worksteal "$@"
