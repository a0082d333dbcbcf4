"""Release candidates, Accelerate, and moving between formats."""

import pytest
from recipe.pytorch_project import at, copy_to, edit, values
from support import feedwright

from feedwright.generation import generate
from feedwright.project import Project
from feedwright.project.handwritten import resolve_handwritten
from feedwright.project.v1 import resolve_v1


@pytest.mark.parametrize(("format", "engine"), [("v0", resolve_handwritten), ("v1", resolve_v1)])
def test_a_release_candidate_has_its_own_source_and_label(tmp_path, format, engine):
    project = at("2.13.0-rc3")
    assert {job.variant["channel_targets"] for job in project.jobs()} == {"conda-forge pytorch_rc"}
    generate(project, out=tmp_path, format=format)
    [resolved] = engine(tmp_path, [*project.jobs(["osx-arm64*"]), *at().jobs(["osx-arm64*"])])
    assert resolved.job.variant["is_rc"] == "True"
    assert resolved.sources[0].urls[0].endswith("/test/pytorch-v2.13.0-rc3.tar.gz")
    assert {output.version for output in resolved.outputs} == {"2.13.0.rc3"}


def with_accelerate(folder, selector="osx"):
    edit(
        copy_to(folder) / "conda_build_config.yaml",
        "# - accelerate                 # [osx]",
        f"  - accelerate  # [{selector}]",
    )
    return Project.open(folder)


def test_accelerate_is_one_switch(tmp_path):
    project = with_accelerate(tmp_path)
    assert [job.id for job in project.jobs(["*accelerate"])] == ["osx-64-cpu-accelerate", "osx-arm64-cpu-accelerate"]
    generate(project, out=tmp_path / "out")
    core = resolve_handwritten(tmp_path / "out", project.jobs(["osx-arm64*accelerate"]))[0].outputs[0]
    assert (core.build_string, values(core, "requirements.run")) == (
        "cpu_accelerate_h1234567_52",
        ["libblas * *accelerate"],
    )


def test_accelerate_on_linux_is_a_clear_error(tmp_path):
    with_accelerate(tmp_path, "linux")
    said = feedwright("-C", tmp_path, "generate", expect=2).stderr
    assert "accelerate needs macOS" in said
    assert "environment.py:" in said


def test_nothing_is_lost_on_the_way_to_v1_and_back(tmp_path):
    recipe = copy_to(tmp_path) / "recipe"
    before = (recipe / "meta.yaml").read_text()
    feedwright("-C", tmp_path, "generate", "--format", "v1")
    assert not {"meta.yaml", "bld.bat"} & {path.name for path in recipe.iterdir()}
    edit(recipe / "recipe.yaml", "build_number: 2", "build_number: 7")
    feedwright("-C", tmp_path, "generate", "--check")
    feedwright("-C", tmp_path, "generate", "--format", "v0")
    assert (recipe / "meta.yaml").read_text() == before.replace("set build = 2 ", "set build = 7 ")
    assert not (recipe / "recipe.yaml").exists()
