#!/usr/bin/env bash
# Test a wheel in a new environment, away from the source, with the oldest libraries that pyproject.toml admits.
# Arguments go to pytest.
set -euo pipefail
root="$(cd "$(dirname "$0")/.." && pwd)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

python3 -m venv venv
export PATH="$scratch/venv/bin:$PATH"
grep -oE '"[a-z0-9-]+>=[0-9.]+' "$root/pyproject.toml" | grep -v setuptools | sed 's/"//; s/>=/==/' > oldest.txt
git clone --quiet "$root" source
pip wheel --quiet --no-deps ./source
pip install --quiet --constraint oldest.txt "$(echo ./*.whl)[dev]"

mkdir work
mv source/{tests,benchmarks,docs,examples,model_cards,train_accelerate.py,pyproject.toml,LICENSE,*.md} work
cd work
OMP_NUM_THREADS=1 pytest --real-models --deselect tests/test_docs.py::test_links_lead_somewhere "$@"  # Some lead into the source.
