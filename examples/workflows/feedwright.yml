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
          echo "jobs=${jobs}" >> "${GITHUB_OUTPUT}"

  build:
    name: ${{ matrix.id }}
    needs: plan
    if: needs.plan.outputs.jobs != '[]' # an empty matrix is an error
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
        run: feedwright ci --time-limit 5h30m --checkpoint "${RUNNER_TEMP}/checkpoint.zip"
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
    needs: [plan, build]
    if: always()
    runs-on: ubuntu-latest
    steps:
      - if: needs.plan.result != 'success' || (needs.build.result != 'success' && needs.build.result != 'skipped')
        run: exit 1
