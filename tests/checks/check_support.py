"""Projects to plant faults in: this repository's model, and conda-forge's hand-written recipe on the same jobs."""

import shutil

from ruamel.yaml import YAML
from support import ROOT, published, write

from feedwright.checks import check
from feedwright.project import Project
from feedwright.project.matrix import variant_file
from feedwright.project.published import recipe_of


def copy_model(folder):
    for name in ("recipe", "patches", "patches_submodules"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("inherited", "__pycache__"))
    shutil.copy(ROOT / "conda_build_config.yaml", folder)
    return folder


def copy_feedstock(folder, release="libtorch-2.13.0", globs=()):
    """The published recipe, with a .ci_support for this repository's jobs."""
    shutil.copytree(recipe_of(published(release)), folder / "recipe")
    (folder / "recipe/conda_build_config.yaml").unlink()
    write(folder, {"conda-forge.yml": "build_platform:\n  linux_aarch64: linux_64\n  osx_64: osx_arm64\n"})
    (folder / ".ci_support").mkdir()
    for job in Project.open(ROOT).jobs(globs):
        YAML().dump(variant_file(job), folder / f".ci_support/{job.id}.yaml")
    return folder


def plant(path, old, new):
    """Replaces the last `old` in the file, and returns the line on which it starts."""
    before, found, after = path.read_text().rpartition(old)
    assert found, f"{old!r} is not in {path.name}"
    path.write_text(before + new + after)
    return before.count("\n") + 1


def checked(folder, *globs, **options):
    """A fault is planted in a model without generating its files again."""
    found = check(Project.open(folder), globs, **{"style": True, **options})
    return [one for one in found if one.rule != "generated-stale"]


def marked(folder, files, jobs):
    """Faulty lines end in `<- rule`. Returns those marks and the findings, each as (file, line, rule)."""
    wanted = {
        (name.rpartition("/")[2], number, line.partition(" <- ")[2])
        for name, text in files.items()
        for number, line in enumerate(text.split("\n"), 1)
        if " <- " in line
    }
    clean = {name: "\n".join(line.partition(" <- ")[0] for line in text.split("\n")) for name, text in files.items()}
    findings = checked(write(folder, {**jobs, **clean}), style=False)
    places = [(place, one.rule) for one in findings for place in (one.place, *(echo.place for echo in one.also))]
    return wanted, {(place.file.rpartition("/")[2], place.line, rule) for place, rule in places}


def said(finding):
    """All of its words."""
    return " ".join([finding.message, finding.fix, *(echo.message for echo in finding.also)])


def summary(findings):
    """Each as (rule, severity, line)."""
    return [(one.rule, one.severity, one.place and one.place.line) for one in findings]


def small_model(folder, fields="", before="", variants="k:\n  - a\n", files=()):
    """`fields` are more arguments of its one Output; they start on line 4, after the lines of `before`."""
    model = f"""from feedwright.model import *
{before}
about = About(home="h", summary="s", license="MIT", license_file="LICENSE")
recipe = Recipe(about=about, platforms=["linux-64", "win-64"], outputs=Output("one", {fields}))
"""
    seed = '{% set version = "1.0" %}\n{% set build = 0 %}\nsource:\n  path: ..\n'
    written = {"recipe/model.py": model, "recipe/meta.yaml": seed, "conda_build_config.yaml": variants}
    return write(folder, {**written, "LICENSE": "terms\n", **dict(files)})
