"""A job is what CI runs. The variant rules are compared with conda-build's and rattler-build's own."""

import json
import subprocess

import pytest
from building import build
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML
from support import write

from feedwright import BuildOptions
from feedwright.building.plan import plan
from feedwright.errors import InputError
from feedwright.generation import generate
from feedwright.project import Project, matrix
from feedwright.project.v1_render import RATTLER_BUILD
from feedwright.resolve import combinations
from feedwright.resolved import Job
from feedwright.system.tools import CONDA_BUILD

VARIANTS = "mpi:\n- a\n- b\nhdf5:\n- '1'\n- '2'\npython:\n- '3.11'\n- '3.12'\nidle:\n- x\n- y\n"
META = """\
package:
  name: core
  version: "1"
requirements:
  host:
    - {{ mpi }}
outputs:
  - name: core
  - name: plugin
    requirements:
      host:
        - hdf5
  - name: bindings
    requirements:
      host:
        - python
"""
V1 = """\
recipe: {name: core, version: "1"}
outputs:
  - package: {name: core}
    requirements: {host: ["${{ mpi }}"]}
  - package: {name: plugin}
    requirements: {host: [hdf5, core]}
  - package: {name: bindings}
    requirements: {host: [python, core]}
"""
MODEL = """\
from feedwright.model import *
outputs = [Output("core", host=[f"{key('mpi')}"]), Output("plugin", host=["hdf5"]), Output("bindings", host=["python"])]
about = About(home="https://example.invalid", summary="s", license="MIT", license_file=[])
recipe = Recipe(outputs=outputs, about=about)
"""
SEED = 'package:\n  version: "1"\nsource:\n  path: .\n'
KINDS = pytest.mark.parametrize(
    "files",
    [{"meta.yaml": META}, {"recipe.yaml": V1}, {"model.py": MODEL, "meta.yaml": SEED}],
    ids=["meta.yaml", "recipe.yaml", "model"],
)


def project(folder, files, variants=VARIANTS, **configs):
    write(folder / "recipe", {**files, "conda_build_config.yaml": variants})
    write(folder / ".ci_support", {f"{stem}.yaml": f"target_platform:\n- linux-64\n{t}" for stem, t in configs.items()})
    return Project.open(folder)


def builds(resolved):
    return sorted(f"{one.name} {one.label}".strip() for one in resolved.outputs)


@KINDS
def test_the_top_levels_keys_make_jobs_and_the_others_vary_inside(tmp_path, files):
    jobs = project(tmp_path, files).resolve()
    assert [one.job.id for one in jobs] == ["linux-64-cpu-mpi_a", "linux-64-cpu-mpi_b"]
    for one in jobs:
        assert builds(one) == ["bindings 3.11", "bindings 3.12", "core", "plugin hdf5=1", "plugin hdf5=2"]
    pins = [one.lists["requirements.host"][0].value for one in jobs[0].outputs if one.name == "plugin"]
    assert sorted(pins) == ["hdf5 1.*", "hdf5 2.*"]


@KINDS
def test_each_file_of_ci_support_is_one_job_and_python_narrows_it(tmp_path, files):
    opened = project(tmp_path, files, one="mpi:\n- a\n", two="mpi:\n- b\nhdf5:\n- '3'\n")
    first, second = opened.resolve()
    assert (first.job.config, len(first.outputs)) == ("one", 5)
    assert builds(second) == ["bindings 3.11", "bindings 3.12", "core", "plugin"]
    narrowed = plan(opened, BuildOptions(globs=("one",), pythons=("3.12",)))
    assert len(narrowed.order()) == 4
    assert builds(*opened.read([narrowed.jobs[0].job])) == ["bindings 3.12", "core", "plugin hdf5=1", "plugin hdf5=2"]


@KINDS
def test_a_top_level_that_needs_python_has_a_job_for_each(tmp_path, files):
    needs = {"{{ mpi }}\n": "python\n", '"${{ mpi }}"': "python", "f\"{key('mpi')}\"": '"python"'}
    for old, new in needs.items():
        files = {name: text.replace(old, new) for name, text in files.items()}
    assert [job.id for job in project(tmp_path, files).jobs(["linux-64-cpu"])] == [
        "linux-64-cpu-py3.11",
        "linux-64-cpu-py3.12",
    ]


def test_a_file_is_split_only_where_its_variants_have_different_sources(tmp_path):
    assert len(project(tmp_path, {"meta.yaml": META}, only="").jobs()) == 1
    patched = META + "source:\n  path: .\n  patches:\n    - b.patch  # [mpi == 'b']\n"
    jobs = project(tmp_path, {"meta.yaml": patched}, only="").resolve()
    assert [len(one.sources[0].patches) for one in jobs] == [0, 1]


def rows(job):
    return {frozenset({**job.variant, **inner}.items()) for inner in combinations([job.pythons or [{}], *job.axes])}


ZIPPED = {"a": ["1", "2", "3"], "b": ["x", "y", "y"], "c": ["p", "q"], "zip_keys": [["a", "b"]]}
LATER = [
    {},
    {"c": ["r"], "d": ["s", "t"]},
    {"a": ["2"]},
    {"b": ["y"]},
    {"a": ["7", "8", "9"]},
    {"a": ["7"], "b": ["z"]},
    {"a": ["7"]},
    {"c": ["r", "s"], "d": ["t", "u"], "zip_keys": [["c", "d"]]},
    {"a": ["7"], "b": ["z"], "d": ["t"], "zip_keys": [["a", "b", "d"]]},
]
STOCK = """
import json, sys
from conda_build import api, variants
answers = []
for folder in sys.argv[1:]:
    config = api.Config(variant_config_files=[f"{folder}/.ci_support/job.yaml"], verbose=False)
    try:
        found = variants.get_package_variants(f"{folder}/recipe", config)
        answers.append([{key: one[key] for key in "abcd" if key in one} for one in found])
    except ValueError:
        answers.append(None)
print(json.dumps(answers))
"""


def dumped(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    YAML().dump(content, path)
    return path


def test_the_recipes_variant_file_is_read_beside_ci_support_as_conda_build_reads_it(tmp_path):
    folders = [write(tmp_path / str(number), {"recipe/meta.yaml": META}) for number in range(len(LATER))]
    for folder, later in zip(folders, LATER, strict=True):
        dumped(folder / "recipe/conda_build_config.yaml", ZIPPED)
        dumped(folder / ".ci_support/job.yaml", {"target_platform": ["linux-64"], **later})
    stock = json.loads(subprocess.check_output([CONDA_BUILD.program("python"), "-c", STOCK, *folders], cwd=tmp_path))
    assert stock.count(None) == 1
    for folder, expected in zip(folders, stock, strict=True):
        if expected is None:
            with pytest.raises(InputError, match="a is zipped with b") as raised:
                assert Project.open(folder).matrices
            assert raised.value.place == (str(folder / ".ci_support/job.yaml"), 3)
        else:
            [job] = Project.open(folder).matrices
            assert rows(job) == {frozenset(one.items()) for one in expected}


@pytest.mark.parametrize("own", ["variants.yaml", "conda_build_config.yaml"])
@pytest.mark.parametrize("later", [LATER[1], LATER[7]])
def test_a_recipe_yaml_gets_its_variant_file_as_rattler_build_does(tmp_path, own, later):
    write(
        tmp_path, {"recipe/recipe.yaml": 'package: {name: t, version: "1"}\nbuild:\n  string: v${{ a ~ b ~ c ~ d }}\n'}
    )
    dumped(tmp_path / "recipe/conda_build_config.yaml", {"a": ["hidden"]})
    dumped(tmp_path / "recipe" / own, ZIPPED)
    config = dumped(tmp_path / ".ci_support/job.yaml", later)
    command = [
        RATTLER_BUILD.program("rattler-build"),
        "build",
        "-r",
        "recipe",
        "-m",
        config,
        "--render-only",
        "--quiet",
    ]
    stock = {one["recipe"]["build"]["string"] for one in json.loads(subprocess.check_output(command, cwd=tmp_path))}
    [job] = Project.open(tmp_path).resolve()
    assert {one.build_string for one in job.outputs} == stock


def axis(*keys):
    values = st.fixed_dictionaries(dict.fromkeys(keys, st.sampled_from(["1", "2", "3"])))
    return st.lists(values, min_size=1, max_size=3, unique_by=str).map(tuple)


@given(axis("python", "numpy"), axis("a", "b"), axis("c"), st.sets(st.sampled_from(["python", "numpy", "a", "b", "c"])))
def test_splitting_loses_no_variant_and_a_variant_file_gives_its_job_back(tmp_path, pythons, zipped, plain, keys):
    whole = Job("", "linux-64", "linux-64", {}, pythons, axes=(zipped, plain))
    jobs = matrix.with_ids(list(matrix.split(whole, keys)))
    assert len({job.id for job in jobs}) == len(jobs)
    assert sum(len(rows(job)) for job in jobs) == len(rows(whole))
    assert set().union(*map(rows, jobs)) == rows(whole)
    [again] = matrix.read_jobs([dumped(tmp_path / "v.yaml", matrix.variant_file(jobs[-1]))], "linux-64", {})
    assert rows(again) == rows(jobs[-1])


@pytest.mark.parametrize("format", ["v0", "v1"])
def test_the_engine_builds_a_models_outputs_for_the_variants_that_it_resolves_to(tmp_path, format):
    opened = project(tmp_path, {"model.py": MODEL, "meta.yaml": SEED})
    generate(opened, format=format)
    modelled = opened.resolve()
    rendered = Project.open(tmp_path).as_on_disk().resolve()
    assert [(one.job, builds(one)) for one in rendered] == [(one.job, builds(one)) for one in modelled]


def test_a_key_that_one_output_uses_gives_its_packages_and_one_core(tmp_path):
    meta = "package: {name: core, version: 1}\noutputs:\n  - name: core\n  - name: plugin\n    script: plugin.sh\n"
    meta += "    about:\n      summary: {{ level }}\n"
    files = {"meta.yaml": meta, "plugin.sh": 'echo ${level} > "$PREFIX/level"\n'}
    project(tmp_path, files, "level:\n- low\n- high\n")
    report = build(tmp_path)
    assert len(report["jobs"]) == 1
    assert [one["name"] for one in report["outputs"]] == ["core", "plugin", "plugin"]
