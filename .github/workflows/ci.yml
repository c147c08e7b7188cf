name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # .ci/run takes its packages from Debian 12.
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: golang:1.26-bookworm
      options: --privileged --init --shm-size=2g # The tests mount file systems, and leave orphans to be reaped.
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The API is compared with that of the release.
      - run: |
          git config --global --add safe.directory '*'
          apt-get update -qq && apt-get install -y -qq bzip2
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/run

  ports:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: 1.26.x
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install numpy
      - run: go test ./...
