"""Every example of the docs but the tutorial, as it is written. Small projects stand in where PyTorch would compile."""

import json
import re
import shlex
import shutil
import textwrap

import pytest
from building import FILES, edit, report_of, tiny
from checks.check_support import copy_feedstock, copy_model, small_model
from documented import blocks, commands, python, shell, text_of
from patches.patch_support import SOURCE, commit, edit_of, git, model_project, numbered, plant
from project.test_bump import project as released_project
from project.test_bump import release
from support import ROOT, published, write

import feedwright
from feedwright.cli.main import feedwright as command_line

RUN = set()
NOT_RUN = {
    "feedwright build '*cuda13.0-mkl' --python 3.13 --cuda-arch native --source ~/pytorch": "needs a GPU",
    "feedwright build 'linux-*' --scheduler tcp://10.0.0.1:8786": "needs that network; tests/cluster uses loopback",
}


def examples(page, containing=""):
    return [line for line in commands(page) if containing in line and line not in NOT_RUN]


def runs(*lines):
    """Hands a test the lines that it is to run, and notes them for the test that none is left out."""
    RUN.update(lines)
    return pytest.mark.parametrize("lines", [lines], ids=[""])


def shown_output(page):
    return textwrap.dedent(re.search(r"^    \$ feedwright .*\n((?:    .*\n)+)", text_of(page), re.M)[1])


def test_no_command_is_left_out():
    pages = [path.name for path in ROOT.glob("docs/*.md") if path.name != "tutorial.md"]
    assert {line for page in pages for line in commands(page)} == RUN | NOT_RUN.keys()
    with_python = {page for page in pages if blocks(page, "python")}
    assert with_python == {"adopt.md", "audit.md", "commands.md", "model.md", "patches.md", "smoke.md"}


@pytest.mark.parametrize("line", NOT_RUN)
def test_what_cannot_run_here_has_valid_options(line, tmp_path):
    verb, *arguments = shlex.split(line.replace("~/pytorch", str(tmp_path)))[1:]
    assert command_line.get_command(None, verb).make_context(verb, arguments).params["globs"]


def test_the_smallest_project(tmp_path):
    [meta], [model] = blocks("model.md", "yaml"), blocks("model.md", "python")
    files = {"recipe/meta.yaml": meta, "recipe/model.py": model, "recipe/steps/install.sh": "make install\n"}
    write(tmp_path, files | {"source/LICENSE": ""})
    assert "meta.yaml" in feedwright.generate(feedwright.Project.open(tmp_path)).changed[0]
    assert [one.rule for one in feedwright.check(feedwright.Project.open(tmp_path)) if one.severity == "error"] == []


@runs(*examples("local.md", "--variant"))
def test_varying_the_pytorch_recipe(lines):
    assert shell(ROOT, lines[0]).split() == ["linux-64-cuda13.1-mkl"]
    assert "gxx_linux-64 15" in shell(ROOT, lines[1])


@runs(*examples("check.md")[:2], *examples("diff.md"), *examples("ci.md", " list "))
def test_reading_the_pytorch_recipe(tmp_path, lines):
    check, check_some, *diffs, packages, explain, matrix = lines
    project = copy_model(tmp_path / "ours")
    copy_model(tmp_path / "other-feedstock")
    shell(project, check, check_some, "git init -q && git add . && git commit -qm Start")
    shell(project, "git update-ref refs/remotes/origin/main HEAD")
    assert shell(project, explain) == shown_output("diff.md")
    edit(project / "recipe/model.py", "\nhost = [", '\nhost = [when(win, "one-more"),')
    assert all("one-more" in shell(project, line) for line in diffs)
    assert {job["platform"] for job in json.loads(shell(project, f"{matrix} 2>/dev/null"))} == {"win-64"}
    assert "2.14.1" in shell(project, packages)


def test_the_document_of_the_page_on_adopting(tmp_path):
    [model] = blocks("adopt.md", "python")
    write(tmp_path, {"recipe/model.py": model, "recipe/meta.yaml": '{% set version = "1.0" %}\n'})
    feedwright.generate(feedwright.Project.open(tmp_path), discard_edits=True)
    [job] = feedwright.Project.open(tmp_path).resolve()
    assert [one.value[-7:] for one in job.outputs[0].lists["test.commands"]] == ["liba.so", "libb.so"]


@runs(*examples("adopt.md", "--format"))
def test_converting_an_adopted_recipe(tmp_path, lines):
    write(tmp_path, {"recipe/meta.yaml": "package:\n  name: hello\n  version: 1\n"})
    shell(tmp_path, "feedwright adopt", *lines)
    assert (tmp_path / "recipe/recipe.yaml").exists()


@runs(*(line for line in examples("adopt.md") if "--format" not in line))
def test_adopting(tmp_path, lines):
    shell(copy_feedstock(tmp_path), *lines, "feedwright generate --check")
    assert "handover.py" in (tmp_path / "recipe/build.sh").read_text()


@runs(*examples("absorb.md"))
def test_absorbing(tmp_path, lines):
    shell(small_model(tmp_path, 'host="zlib"'), "feedwright generate")
    edit(tmp_path / "recipe/meta.yaml", "- zlib", "- zlib <2")
    shell(tmp_path, *lines)
    assert 'host="zlib <2"' in (tmp_path / "recipe/model.py").read_text()


@runs(*examples("handover.md", " adopt "))
def test_adopting_only_the_handover(tmp_path, lines):
    shell(copy_feedstock(tmp_path, globs=["linux-64-cpu-mkl"]), *lines)
    assert (tmp_path / "recipe/handover.py").exists()


@runs(*examples("pytorch.md", " generate "))
def test_moving_into_a_feedstock(tmp_path, lines):
    copy_model(tmp_path / "feedwright")
    feedstock = write(copy_feedstock(tmp_path / "pytorch-cpu-feedstock"), {"conda-forge.yml": ""})
    shell(feedstock, *lines, "feedwright generate --check")


@runs(*examples("pytorch.md", " bump "))
def test_bumping(tmp_path, lines):
    released_project(tmp_path, "v0")
    edit(tmp_path / "recipe/meta.yaml", "version: {{ version }}", 'version: {{ version.replace("-", "") }}')
    checksums = {version: release(tmp_path, version) for version in ("2.14.1", "2.15.0-rc1")}
    shutil.copy(tmp_path / "a-2.14.1.tar.gz", tmp_path / "pytorch-v2.14.1.tar.gz")
    for line in lines:
        shell(tmp_path, line)
        assert checksums[line.split()[2]] in (tmp_path / "recipe/meta.yaml").read_text()


@runs(*examples("patches.md")[:4])
def test_editing_and_rebasing_patches(tmp_path, lines):
    project = model_project(tmp_path, source=SOURCE | {"cmake/Dependencies.cmake": numbered()})
    editing = textwrap.dedent(re.search(r"## Editing\n\n((?:    .*\n)+)", text_of("patches.md"))[1])
    assert all(line in editing for line in lines[:2])
    shell(project, editing, EDITOR="sed -i s/line.1$/fmt/")
    [added] = project.glob("patches/0004-*fmt.patch")
    assert "+fmt" in added.read_text()
    assert python(project, "patches.md").count("clean") == 5

    plant(tmp_path / "source", {"a.c": numbered(at2="two")})
    shutil.make_archive(project / "pytorch-v2.14.0", "gztar", tmp_path, "source")
    shell(project, *lines[2:])
    assert not list(project.glob("patches/*-one.patch"))


@runs(*examples("patches.md", " import "))
def test_importing_patches(tmp_path, lines):
    copy_feedstock(tmp_path / "pytorch-cpu-feedstock")
    clone = plant(tmp_path / "pytorch", SOURCE)
    git(clone, "init", "--initial-branch=fix")
    commit(clone, "Start")
    git(clone, "tag", "v2.13.0")
    commit(clone, "Fix a", {"a.c": numbered(at9="nine")})
    project = write(model_project(tmp_path, {}), {"fix.patch": edit_of("a.c", 9, "nine")})
    shutil.copy(published("libtorch-2.13.0"), project)
    for line in lines:
        before = set(project.glob("patches*/**/*.patch"))
        shell(project, line)
        assert set(project.glob("patches*/**/*.patch")) > before, line


@pytest.mark.slow
@runs(*examples("audit.md"), *examples("smoke.md", "libtorch"))
def test_published_packages(tmp_path, lines):
    for name in ("libtorch-2.13.0", "pytorch-2.13.0", "libtorch-2.14.1", "pytorch-2.14.1"):
        (tmp_path / published(name).name).symlink_to(published(name))
    assert shown_output("audit.md") in shell(tmp_path, lines[0], expect=1)
    assert "shared memory" in shell(tmp_path, lines[1])
    inputs = "from pathlib import Path\nlibtorch, pytorch = sorted(Path().glob('*2.14.1*'))"
    assert "warning cache-lost" in python(tmp_path, "audit.md", inputs)


@runs(*examples("rehearse.md"))
def test_rehearsing(tmp_path, lines):
    assert "passed in" in shell(tiny(tmp_path), *lines)


@runs(
    *examples("check.md", "--solve"),
    *examples("build.md"),
    *examples("ci.md", " ci"),
    *examples("machines.md"),
    *examples("reports.md"),
    *examples("smoke.md", " --"),
)
def test_building(tmp_path, lines):
    solve, build, ci_by_config, ci_by_glob, with_checkpoint, compare, smoke, suite = lines
    project = tiny(tmp_path, {"checks.py": "import tiny\n"})
    edit(project / "recipe/meta.yaml", "  - name: tiny\n", "  - name: pytorch-tests\n")
    edit(project / "recipe/meta.yaml", "{{ flavour }}", "{{ blas_impl }}{{ cuda_compiler_version }}")
    variants = "blas_impl:\n  - mkl\n  - generic\ncuda_compiler_version:\n  - None\n  - 13.0\n"
    edit(project / "conda_build_config.yaml", "flavour:\n  - plain\n", variants)
    extras = 'mkdir "${SP_DIR}/mylib"\ntouch "${SP_DIR}/mylib/extras.py"\n'
    write(project, {"recipe/install_python.sh": FILES["recipe/install_python.sh"] + extras})

    shell(project, solve)
    for line, jobs in ((ci_by_config, 1), (ci_by_glob, 2), (build, 4), (with_checkpoint, 1)):
        shell(project, line)
        assert len(report_of(project)["jobs"]) == jobs, line
    shell(project, "mkdir good && cp output/report.json good")
    assert "mylib.extras" in shell(project, smoke)
    assert "passed" in shell(project / "output/linux-64", suite)
    inputs = "from pathlib import Path\nlibtorch, pytorch = sorted(Path('output/linux-64').glob('*mkl13.0*'))"
    assert python(project, "smoke.md", inputs, "print(failures)") == "[]\n"

    edit(project / "recipe/build.sh", "cmake --build", "false --build")
    shell(project, f"{with_checkpoint} --output bad", expect=7)
    assert "recipe build.sh" in shell(project, compare)
