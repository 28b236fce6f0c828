name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    # Debian packages MLIR 22; the runner's Ubuntu does not.
    container: debian:12
    timeout-minutes: 90
    steps:
      - name: Install git
        run: |
          apt-get update && apt-get install --yes --no-install-recommends ca-certificates git
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/nn-mlir-tidy
          key: build-${{ github.sha }}
          restore-keys: build-
      - run: bash .ci/run
