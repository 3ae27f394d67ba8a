#!/usr/bin/env bash
# Set up, train on the invented examples, and score some more against a few verdicts.
set -euo pipefail
source "$(dirname "$0")/setup.sh" ""
fake-news prepare table examples/labelled.csv --output data/examples
fake-news train --dataset data/examples --output_dir runs/examples --batch_size 16
fake-news memory add examples/verdicts.csv --memory runs/examples-memory
fake-news detect examples/posts.csv --model runs/examples --memory runs/examples-memory
