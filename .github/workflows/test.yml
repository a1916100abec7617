name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # The tests want root on Debian, and make network namespaces of their own.
    container:
      image: golang:1.26-bookworm
      options: --init --privileged
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: |
            /go/pkg/mod
            ~/.cache/go-build
          key: go-${{ hashFiles('go.sum') }}
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # Proxmox's schema and recordings are not in the repository, so the checks against them do not run here.
      - run: env -u CI make test
      - run: bash .ci/packages
      - run: make test-gaps
      - run: make race
      - run: make demo
      - run: make lint
      - run: make docs-check
      - run: make test-release
