# In the repository's settings, under Pages, set the source to "GitHub Actions".
name: Publish the book

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: pages
  cancel-in-progress: false

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Install
        run: python -m pip install -c requirements.lock -e .
      - name: Give each notebook a Binder button for this repository
        run: |
          cat >> _config.yml <<END
          repository: {url: "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY", branch: "$GITHUB_SHA"}
          launch_buttons: {binderhub_url: "https://mybinder.org", notebook_interface: jupyterlab}
          END
      - name: Build from the stored outputs
        run: assaybook build --no-execute
      - uses: actions/upload-pages-artifact@v4
        with:
          path: _build/html

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
