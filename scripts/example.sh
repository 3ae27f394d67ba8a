#!/usr/bin/env bash
# Set up, put the invented fact-checks into a memory, and score the invented posts against it.
set -euo pipefail
source "$(dirname "$0")/setup.sh" ""
memory=$(mktemp -d)
trap 'rm -r "$memory"' EXIT
fake-news memory add examples/verdicts.csv --memory "$memory"
fake-news detect examples/posts.csv --memory "$memory"
