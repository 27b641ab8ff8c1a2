# Copy this to .github/workflows/spangate.yaml, and keep the job that you need. See docs/gates.md.
#
# The variable SPANGATE_PACKAGE is what pip installs: a wheel's URL, or git+https://...@TAG.
# Pin it to the release that your daemons run, since a newer one would migrate their store.
name: Spangate

on:
  pull_request:
    paths: [spangate.yaml, "prompts/**"]

permissions:
  contents: read

jobs:
  # Reads the verdict of a scheduled gate. It opens nothing and spends nothing.
  standing:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "spangate @ $PACKAGE"
        env:
          PACKAGE: ${{ vars.SPANGATE_PACKAGE }}
      - run: spangate eval --gate support-small --server "$SERVER" --markdown "$GITHUB_STEP_SUMMARY"
        env:
          SERVER: ${{ vars.SPANGATE_SERVER }}
          SPANGATE_TOKEN: ${{ secrets.SPANGATE_READ_TOKEN }}

  # Takes one look at the candidate as this branch configures it.
  look:
    runs-on: ubuntu-latest
    # Give this environment the secrets, and required reviewers: the branch's config chooses
    # where sealed prompts are sent, and every new declaration makes the next one stricter.
    environment: sealed-cases
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "spangate[postgres] @ $PACKAGE"
        env:
          PACKAGE: ${{ vars.SPANGATE_PACKAGE }}
      - run: >-
          spangate eval support --candidate small --reference big --reason "$REASON"
          --paid --cap 10 --junit spangate.xml --markdown "$GITHUB_STEP_SUMMARY"
        env:
          REASON: pull request ${{ github.event.pull_request.number }}
          SPANGATE_ACTOR: ${{ github.triggering_actor }}
          # The collectors' own store. A copy would forget this look, and make a rerun a free one.
          SPANGATE_STORE: ${{ secrets.SPANGATE_STORE }}
          SPANGATE_REDACTION_KEY: ${{ secrets.SPANGATE_REDACTION_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: spangate-junit
          path: spangate.xml
