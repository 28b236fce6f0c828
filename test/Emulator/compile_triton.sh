#!/usr/bin/env bash
# Usage: compile_triton.sh FOLDER
# Runs compile_triton.py, first installing Triton into FOLDER: it is too large for .venv.
set -euo pipefail
folder=${1:?usage: compile_triton.sh FOLDER}
version=3.9.0
packages=$folder/triton-$version

if [[ ! -d $packages ]]; then
  rm -rf "$packages.partial"
  python -m pip install --quiet --no-deps --target "$packages.partial" "triton==$version"
  mv "$packages.partial" "$packages"
fi
PYTHONPATH=$packages TRITON_CACHE_DIR=$folder/cache python "${0%.sh}.py" "$folder"
