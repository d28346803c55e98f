name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Install
        run: python -m pip install -c requirements.lock -e ".[dev,cluster,models,recipes]"
      - name: Install Chromium
        run: python -m playwright install --with-deps chromium
      - name: Tell the tests where Chromium is
        shell: python
        run: |
          import os
          from playwright.sync_api import sync_playwright

          with sync_playwright() as playwright, open(os.environ["GITHUB_ENV"], "a", encoding="utf-8") as file:
              print(f"CHROMIUM={playwright.chromium.executable_path}", file=file)
      - name: Lint
        if: runner.os == 'Linux'
        run: |
          ruff check .
          ruff format --check .
          mypy
          lint-imports --no-cache
      - name: Test
        run: python -m pytest -q -n auto --maxprocesses 4 --dist loadfile
