"""A feedstock's job means here what it means in conda-forge's CI."""

import json
import os
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from building import build
from support import feedwright, write

from feedwright.system.packages import members

OVERLINKED = {
    "recipe/meta.yaml": (
        "package:\n  name: a\n  version: 1\nbuild:\n  ignore_run_exports:\n    - libzlib\n"
        "  missing_dso_whitelist:\n    - '*libc.so*'\nrequirements:\n  host:\n    - zlib\n  run:\n    - libpng\n"
    ),
    "recipe/build.sh": (
        "mkdir -p $PREFIX/bin\necho 'int zlibVersion(); int main() { return !zlibVersion(); }' > a.c\n"
        "cc a.c -L$PREFIX/lib -lz -Wl,-rpath,$PREFIX/lib -o $PREFIX/bin/a\n"
    ),
}
PLAIN = {"recipe/meta.yaml": "package:\n  name: a\n  version: 1\n", "recipe/build.sh": "touch $PREFIX/a\n"}


def test_overlinking_is_an_error_where_the_feedstock_says_so(tmp_path):
    build(write(tmp_path, OVERLINKED))
    write(tmp_path, {"conda-forge.yml": "conda_build:\n  error_overlinking: true\n"})
    assert "overlinking" in feedwright("-C", tmp_path, "build", expect=7).stderr


def test_the_feedstock_chooses_the_package_format(tmp_path):
    write(tmp_path, PLAIN | {"conda-forge.yml": "conda_build:\n  pkg_format: 1\n"})
    assert build(tmp_path)["outputs"][0]["file"] == "linux-64/a-1-0.tar.bz2"


@pytest.mark.parametrize("text", ["conda_build:\n  - pkg_format: 2\n", "channel_priority: lax\n"])
def test_a_bad_setting_is_named_with_its_line(tmp_path, text):
    write(tmp_path, PLAIN | {"conda-forge.yml": f"# settings\n{text}"})
    assert "conda-forge.yml:2" in feedwright("-C", tmp_path, "build", "--release", expect=2).stderr


def test_a_python_whose_pin_is_part_of_anothers_gets_its_own_build(tmp_path):
    meta = (
        "package:\n  name: a\n  version: 1\nbuild:\n  run_exports: a\n"
        "requirements:\n  host:\n    - python\n  run:\n    - python\n"
    )
    files = {
        "recipe/meta.yaml": meta,
        "recipe/build.sh": "$PYTHON -c 'import sys; print(sys.abiflags, end=\"\")' > $PREFIX/abi\n",
        "conda_build_config.yaml": "python:\n  - 3.14.* *_cp314t\n  - 3.14.* *_cp314\n",
    }
    outputs = build(write(tmp_path, files))["outputs"]
    flags = {
        one["python"]: [m.read_whole() for m in members(tmp_path / "output" / one["file"]) if m.path == "abi"]
        for one in outputs
    }
    assert flags == {"3.14": [b""], "3.14t": [b"t"]}


def test_a_job_takes_its_own_outputs_and_not_newer_published_ones(tmp_path):
    """conda-forge has later releases of both names. The second output names the first without a pin."""
    meta = (
        "package:\n  name: split\n  version: 0.1\noutputs:\n"
        "  - name: lz4-c\n    script: first.sh\n"
        "  - name: bzip2\n    script: second.sh\n    requirements:\n      host:\n        - lz4-c\n"
        "      run:\n        - lz4-c\n    test:\n      commands:\n        - test -f $PREFIX/ours\n"
    )
    scripts = {"recipe/first.sh": "touch $PREFIX/ours\n", "recipe/second.sh": "cp $PREFIX/ours $PREFIX/seen\n"}
    project = write(tmp_path, {"recipe/meta.yaml": meta, **scripts})
    feedwright("-C", project, "lock")
    assert "lz4-c" not in json.dumps(
        json.loads((project / "environments.lock").read_text())["jobs"]["linux-64-cpu"]["solves"]
    )
    assert [one["tests"] for one in build(project, "--locked")["outputs"]] == ["none", "passed"]


def test_a_mirror_leaves_the_hash_of_a_v1_package_as_it_is(tmp_path):
    recipe = "package: {name: b, version: '1'}\nbuild: {script: touch $PREFIX/b}\nrequirements: {host: [a]}\n"
    project = write(tmp_path / "b", {"recipe/recipe.yaml": recipe, "recipe/variants.yaml": "channel_sources: ours\n"})
    feedwright("-C", write(tmp_path / "a", PLAIN), "build", "--output", tmp_path / "mirror/ours")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    ) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        write(tmp_path, {".condarc": f"custom_channels:\n  ours: http://127.0.0.1:{server.server_port}\n"})
        [package] = build(project, env={**os.environ, "CONDARC": str(tmp_path / ".condarc")})["outputs"]
        server.shutdown()
    held = {one.path: one.read_whole() for one in members(project / "output" / package["file"])}
    assert json.loads(held["info/hash_input.json"])["channel_sources"] == "ours"


@pytest.mark.parametrize(
    ("more", "options", "message"),
    [
        ("", ["--engine", "rattler-build"], "cannot read this recipe"),
        ("", ["--source", "."], "has 0"),
        ("source:\n  path: .\n  patches:\n    - gone.patch\n", [], "there is no gone.patch"),
        ("", ["--engine-version", "25.1"], "only the release that feedwright pins"),
    ],
)
def test_a_dry_run_refuses_what_the_run_would(tmp_path, more, options, message):
    write(tmp_path, {"recipe/meta.yaml": PLAIN["recipe/meta.yaml"] + more})
    assert message in feedwright("-C", tmp_path, "build", "--dry-run", *options, expect=2).stderr


def test_a_stray_bytecode_file_does_not_keep_a_package_out(tmp_path):
    script = "mkdir -p $PREFIX/lib/python3.12/__pycache__\ntouch $PREFIX/lib/python3.12/__pycache__/a.cpython-311.pyc\n"
    [package] = build(write(tmp_path, PLAIN | {"recipe/build.sh": script}))["outputs"]
    assert [(one["rule"], one["severity"]) for one in package["findings"]] == [("foreign-bytecode", "warning")]


@pytest.mark.slow
def test_the_stock_engine_runs_another_release(tmp_path):
    [package] = build(write(tmp_path, PLAIN), "--engine", "conda-build-stock", "--engine-version", "26.1")["outputs"]
    about = next(m.read_whole() for m in members(tmp_path / "output" / package["file"]) if m.path == "info/about.json")
    assert json.loads(about)["conda_build_version"].startswith("26.1.")
