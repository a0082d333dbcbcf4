# Copy this to .github/workflows/ in a feedstock. It keeps packages as artifacts, and uploads none to a channel.
# Set the repository variable FEEDWRIGHT_URL to where pip finds feedwright, pinned: git+https://HOST/PATH.git@COMMIT
name: feedwright

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  FEEDWRIGHT_URL: ${{ vars.FEEDWRIGHT_URL }}

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      jobs: ${{ steps.list.outputs.jobs }}
      rehearsed: ${{ steps.list.outputs.rehearsed }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # a pull request is checked out as a merge, whose first parent is its base
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install feedwright
        run: python -m pip install "${FEEDWRIGHT_URL:?set the repository variable FEEDWRIGHT_URL}"
      - name: List the jobs
        id: list
        run: |
          # Also when no job is affected, as by a hand edit to a generated file.
          if [[ -f recipe/model.py ]]; then feedwright generate --check; fi
          options=(--json)
          if [[ "${GITHUB_EVENT_NAME}" == pull_request ]]; then options+=(--changed-since HEAD^1); fi
          jobs=$(feedwright list "${options[@]}" | jq --compact-output 'map({id, build_platform})')
          rehearsed=$(jq --compact-output 'map(select(.id | startswith("linux-")))' <<< "${jobs}")
          printf '%s\n' "jobs=${jobs}" "rehearsed=${rehearsed}" >> "${GITHUB_OUTPUT}"

  # A small runner will do, since next to nothing is compiled. No build starts until every rehearsal has passed.
  rehearse:
    name: rehearse ${{ matrix.id }}
    needs: plan
    if: github.event_name == 'pull_request' && needs.plan.outputs.rehearsed != '[]'
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.rehearsed) }}
    runs-on: ${{ matrix.build_platform == 'linux-aarch64' && 'ubuntu-24.04-arm' || 'ubuntu-latest' }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install feedwright
        run: python -m pip install "${FEEDWRIGHT_URL}"
      - name: Rehearse
        env:
          JOB: ${{ matrix.id }}
        run: feedwright rehearse "${JOB}"
      - name: Keep the logs and report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: rehearsal-${{ matrix.id }}
          path: output/rehearsal/
          retention-days: 14
          overwrite: true

  build:
    name: ${{ matrix.id }}
    needs: [plan, rehearse]
    # An empty matrix is an error, and a skipped rehearsal is not.
    if: ${{ !failure() && !cancelled() && needs.plan.outputs.jobs != '[]' }}
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.jobs) }}
    # PyTorch itself needs larger runners than these.
    runs-on: >-
      ${{ fromJSON('{
        "linux-64": "ubuntu-latest", "linux-aarch64": "ubuntu-24.04-arm",
        "osx-64": "macos-15-intel", "osx-arm64": "macos-latest", "win-64": "windows-latest"
      }')[matrix.build_platform] }}
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install feedwright
        run: python -m pip install "${FEEDWRIGHT_URL}"
      # A job that runs out of time fails with a checkpoint; "Re-run failed jobs" carries on from it.
      - uses: actions/cache/restore@v4
        with:
          path: ${{ runner.temp }}/checkpoint.zip
          key: checkpoint-${{ matrix.id }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: checkpoint-${{ matrix.id }}-${{ github.run_id }}-
      - name: Check, build and test
        env:
          CONFIG: ${{ matrix.id }}
        run: |
          options=(--time-limit 5h30m --checkpoint "${RUNNER_TEMP}/checkpoint.zip")
          if [[ "${GITHUB_EVENT_NAME}" == pull_request ]]; then options+=(--no-rehearse); fi
          feedwright ci "${options[@]}"
      - if: failure()
        uses: actions/cache/save@v4
        with:
          path: ${{ runner.temp }}/checkpoint.zip
          key: checkpoint-${{ matrix.id }}-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Keep the packages, logs and report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.id }}
          path: output/
          compression-level: 1
          retention-days: 14
          overwrite: true

  # One name for branch protection to require, whichever jobs ran.
  done:
    needs: [plan, rehearse, build]
    if: always()
    runs-on: ubuntu-latest
    steps:
      - if: contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')
        run: exit 1
