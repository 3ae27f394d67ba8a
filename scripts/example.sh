#!/usr/bin/env bash
# Set up, and score the invented examples with the bundled checkpoint.
set -euo pipefail
source "$(dirname "$0")/setup.sh" ""
fake-news detect examples/posts.csv
