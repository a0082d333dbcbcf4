"""Writes one output's test scripts and files as conda-build would put them into info/test, without a build."""

import json
import os
import sys
import tempfile
from typing import Any

from conda_build import create_test

from . import render
from .replacing import only_what_exists


def _write(recipe: str, job: dict[str, Any], scratch: str) -> dict[str, Any]:
    _, metas = render.outputs_of(recipe, render.config_for(recipe, job, scratch))
    create_test.create_all_test_files(next(meta for meta in metas if meta.name() == job["name"]), job["folder"])
    return {}


def main() -> None:
    request = json.load(sys.stdin)
    with only_what_exists():
        render.prepare(request["recipe"], run_setup_py=True)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            answer = _write(request["recipe"], request["jobs"][0], scratch)
        except (Exception, SystemExit) as error:
            answer = {"error": str(error) or type(error).__name__}
    with open(sys.argv[1], "w", encoding="utf-8") as file:
        json.dump([answer], file)
    os._exit(0)
