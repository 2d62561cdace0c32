#!/bin/sh
# Rewrite the hashed pins in requirements/ from pyproject.toml. Needs uv.
# Versions already pinned are kept; pass --upgrade to move them.
set -eu
cd "$(dirname "$0")/.."

pin() {
    uv pip compile pyproject.toml requirements/build.in --universal --python-version 3.11 \
        --generate-hashes --no-header --no-annotate --quiet "$@"
}

pin --all-extras --group dev --output-file requirements/dev.txt "$@"
pin --constraint requirements/dev.txt --output-file requirements/runtime.txt "$@"
