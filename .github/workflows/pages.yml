name: Publish the report

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: pages

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      # The study is closed, so this only fetches the data and checks it against the log. The build then has what it
      # needs to fit the real recommender.
      - name: Fetch Last.fm-2k
        run: ./run run params/lastfm-2k-searches.yml --no-site
      - name: Run the demo and build the site
        run: ./run
      - name: Audit the figures
        run: for study in records/* archive/records/*; do ./run audit "${study/records/params}.yml"; done
      - uses: actions/upload-pages-artifact@v3
        with:
          path: _site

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
