"""The tuned engine makes the packages that stock conda-build makes, and every engine builds toytorch."""

import json
import re
import subprocess

import pytest
from building import build, compiled, edit, report_of, tiny
from documented import python, shell, text_of
from support import feedwright

from feedwright.demo import write_demo
from feedwright.system.cache import cache_dir
from feedwright.system.machine import can_run
from feedwright.system.packages import members
from feedwright.system.tools import Tool

MICROMAMBA = Tool("test-micromamba", ("micromamba 2.*",))
NOT_COMPARED = ("info/about.json", "info/recipe/meta.yaml", "info/recipe/conda_build_config.yaml")


def contents(project):
    found = {}
    for package in sorted(project.glob("output/*/*.conda")):
        for member in members(package):
            data = member.read_whole()
            if member.path == "info/index.json":
                data = {key: value for key, value in json.loads(data).items() if key != "timestamp"}
            elif member.path.endswith(".pyc"):
                data = data[:8] + data[12:]  # without the source's mtime
            elif member.path == "info/paths.json":
                data = [
                    {**one, "sha256": ""} if one["_path"].endswith(".pyc") else one for one in json.loads(data)["paths"]
                ]
            found[package.name, member.path] = (oct(member.mode), member.symlink, member.path in NOT_COMPARED or data)
    return found


@pytest.mark.slow
def test_tuned_and_stock_make_the_same_packages(tmp_path):
    """The core's script writes into one file of a dependency and deletes another. No later output may see that."""
    project = tiny(tmp_path)
    header, deleted = "include/libdeflate.h", "lib/libdeflate.so"
    with (project / "recipe/build.sh").open("a") as script:
        script.write(f'echo "// EDITED" >> "$PREFIX/{header}"\nrm "$PREFIX/{deleted}"\n')
        script.write('ln -s "$PREFIX/lib/libcore.so" "$PREFIX/lib/libalias.so"\n')
    with (project / "recipe/install_python.sh").open("a") as script:
        script.write(f'"$PYTHON" -m pip --version\ntest -e "$PREFIX/{deleted}"\n')
        script.write(f'echo "edits seen: $(grep -c EDITED "$PREFIX/{header}")"\n')
    edit(project / "recipe/meta.yaml", "    - zlib\n", "    - libdeflate\n")
    edit(project / "recipe/meta.yaml", "      host:\n", "      host:\n        - libdeflate\n")

    build(project)
    tuned = contents(project)
    assert "edits seen: 0" in (project / "output/logs/linux-64-cpu.log").read_text()
    assert [b"EDITED" in path.read_bytes() for path in cache_dir("packages").glob(f"libdeflate-*/{header}")] == [False]

    try:
        assert [one["tests"] for one in build(project, "--engine", "conda-build-stock")["outputs"]] == ["passed"] * 2
    finally:  # stock conda-build leaves the edit in its package cache
        for path in cache_dir("conda-packages").glob(f"libdeflate-*/{header}"):
            path.write_text(path.read_text().replace("// EDITED\n", ""))
    stock = contents(project)
    assert [key for key in tuned.keys() | stock.keys() if tuned.get(key) != stock.get(key)] == []
    assert tuned["libtiny-1.0-plain_0.conda", "lib/libalias.so"][1] == "libcore.so"
    assert tuned["libtiny-1.0-plain_0.conda", "lib/libcore.so"][2].startswith(b"\x7fELF")


def test_the_demo_installs_under_each_python_and_the_tutorial_works(tmp_path):
    project = tmp_path / "toytorch"
    tutorial = re.findall(r"^\$ (.*)", text_of("tutorial.md"), re.MULTILINE)
    shell(tmp_path, *tutorial[:2])
    outputs = report_of(project)["outputs"]
    assert [(one["name"], one["python"], one["core_objects_recompiled"], one["tests"]) for one in outputs] == [
        ("libtoytorch", "", 0, "passed"),
        *(("toytorch", python, 0, "passed") for python in ("3.11", "3.12", "3.13")),
    ]
    assert {one["core_objects"] for one in outputs} == {20}
    patched = "import math, toytorch as t; print(t.package_type, t.relu([math.nan])[0], hex(t.checksum(b'a')))"
    for version in ("3.11", "3.13"):
        channels = ["--override-channels", "-c", (project / "output").as_uri(), "-c", "conda-forge"]
        create = ["create", "-qy", "-r", cache_dir("test-micromamba"), "-p", tmp_path / version, *channels]
        subprocess.run([MICROMAMBA.program("micromamba"), *create, "toytorch", f"python={version}"], check=True)
        said = subprocess.check_output([tmp_path / version / "bin/python", "-c", patched], text=True)
        assert said.split() == ["conda", "nan", "0xaf63dc4c8601ec8c"]

    assert "packaging added" in shell(project, *tutorial[2:])
    assert (project / "patches/0003-Add-the-answer.patch").exists()
    assert compiled(report_of(project)) <= 1 < report_of(project)["jobs"][0]["cache_hits"]
    assert "linux-64/toytorch-1.0.0" in python(project, "commands.md")


def toytorch(root, variants=(), model=()):
    write_demo(root)
    for name, changes in (("conda_build_config.yaml", variants), ("recipe/model.py", model)):
        for old, new in changes:
            edit(root / name, old, new)
    return root


def needed(project, report):
    package = project / "output" / report["outputs"][0]["file"]
    return b"".join(member.read_whole() for member in members(package) if member.path.endswith("libtoytorch.so"))


@pytest.mark.slow
def test_scikit_build_core_with_mkl_and_a_free_threaded_python(tmp_path):
    free_threaded = ("3.11.* *_cpython", "3.14.* *_cp314t")
    project = toytorch(tmp_path, [free_threaded], [("backend = SetupPy", "backend = ScikitBuildCore")])
    report = build(project, "*mkl", "--python", "3.14t")
    assert [(one["python"], one["core_objects_recompiled"]) for one in report["outputs"]] == [("", 0), ("3.14t", 0)]
    assert b"libmkl_rt" in needed(project, report)
    modes = {member.path: member.mode for member in members(project / "output" / report["outputs"][0]["file"])}
    assert modes["bin/toytorch_info"] & 0o111 == 0o111


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["conda-build-stock", "boa", "rattler-build", "rattler-build-tuned"])
def test_every_engine_builds_toytorch(tmp_path, engine):
    report = build(toytorch(tmp_path), "*openblas", "--python", "3.13", "--engine", engine)
    found = [
        (one["name"], one["file"][-6:], one["core_objects"], one["core_objects_recompiled"])
        for one in report["outputs"]
    ]
    assert found == [("libtoytorch", ".conda", 20, 0), ("toytorch", ".conda", 20, 0)]


@pytest.mark.slow
@pytest.mark.parametrize("toolkit", ["12.9", "13.0"])
def test_cuda_objects_compile_once(tmp_path, toolkit):
    project = toytorch(tmp_path, [(f"# - {toolkit}", f"  - {toolkit}")])
    before = (project / "recipe/build.sh").read_bytes()
    report = build(project, f"*cuda{toolkit}-generic", "--python", "3.13", "--cuda-arch", "8.6 9.0+PTX")
    assert [(one["core_objects"], one["core_objects_recompiled"]) for one in report["outputs"]] == [(21, 0), (21, 0)]
    held = {member.path: member.read_whole() for member in members(project / "output" / report["outputs"][0]["file"])}
    assert b"8.6;9.0+PTX" in held["etc/conda/activate.d/libtoytorch_activate.sh"]
    assert b"--cuda-arch" in held["info/about.json"]
    assert (project / "recipe/build.sh").read_bytes() == before
    other = build(project, f"*cuda{toolkit}-mkl", "--python", "3.13", "--cuda-arch", "8.6 9.0+PTX")
    assert compiled(other) <= 2, "only the files that name the BLAS"


def test_packages_that_name_a_sibling_by_a_pattern(tmp_path):
    """As pytorch-tests and pytorch-cpu do. A downstream test runs too, as under conda-build."""
    project = tiny(tmp_path)
    more = (
        "  - name: tiny-cpu\n    requirements:\n      run:\n        - tiny 1.0 {{ flavour }}*0\n"
        "    test:\n      imports:\n        - tiny\n      downstreams:\n        - pyyaml\nabout:"
    )
    edit(project / "recipe/meta.yaml", "about:", more)
    outputs = build(project)["outputs"]
    assert [(one["name"], one["tests"]) for one in outputs] == [(n, "passed") for n in ("libtiny", "tiny", "tiny-cpu")]
    assert list(project.glob("output/logs/*.pyyaml-*.log"))
    edit(project / "recipe/meta.yaml", "tiny 1.0 {{ flavour }}*0", "tiny 1.0 cuda*0")
    said = feedwright("-C", project, "build", expect=7).stderr
    assert "tiny 1.0 cuda*0" in said
    assert "compiling" not in said


@pytest.mark.slow
def test_a_cross_build_says_that_it_is_untested(tmp_path):
    project = tiny(tmp_path, {"conda-forge.yml": "build_platform:\n  linux_aarch64: linux_64\n"})
    edit(project / "recipe/meta.yaml", "    - zlib\n", "    - libgcc\n")
    edit(project / "recipe/meta.yaml", "      host:\n", "      build:\n        - python\n      host:\n")
    outputs = build(project, "linux-aarch64-*")["outputs"]
    assert {one["tests"] for one in outputs} == {"passed" if can_run("linux-aarch64") else "not run"}
    library = next(m.read_whole() for m in members(project / "output" / outputs[0]["file"]) if m.path.endswith(".so"))
    assert library[18] == 183, "ELF's number for AArch64"
