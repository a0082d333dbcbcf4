import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, feedwright, write

from feedwright import InputError, LocalVariants, Project
from feedwright.resolve import python_label

RECIPE = "package: {name: a, version: 1}\nrequirements:\n  host:\n    - python\n    - zlib {{ zlib }}\n"
JOB = "target_platform:\n- linux-64\npython:\n- 3.12.* *_cpython\n"
PINNING = (
    "c_compiler:\n- gcc\npython:\n- '3.11'\npin_run_as_build:\n  a:\n    max_pin: x\nzlib:\n- '1.1'\nfmt:\n- '9'\n"
)


def jobs(folder, *variants, files=(), channels=()):
    return Project.open(folder, LocalVariants.parse(files, variants, channels)).matrices


def pytorch(*variants):
    return {job.id: job for job in Project.open(ROOT, LocalVariants.parse(variants=variants)).jobs(["linux-64*"])}


def test_a_value_that_the_matrix_has_selects_its_jobs():
    plain = pytorch()
    chosen = pytorch("blas_impl=mkl", "cuda_compiler_version=13.0")
    assert {id: job.values for id, job in chosen.items()} == {
        "linux-64-cuda13.0-mkl": plain["linux-64-cuda13.0-mkl"].values
    }


@pytest.mark.parametrize(("new", "nearest"), [("12.8", "12.9"), ("12.10", "12.9"), ("13.1", "13.0")])
def test_a_new_toolkit_starts_from_the_nearest_one(new, nearest):
    made = pytorch(f"cuda_compiler_version={new}")
    assert sorted(made) == [f"linux-64-cuda{new}-generic", f"linux-64-cuda{new}-mkl"]
    old = pytorch()[f"linux-64-cuda{nearest}-mkl"]
    assert made[f"linux-64-cuda{new}-mkl"].variant == {**old.variant, "cuda_compiler_version": new}


def test_a_compiler_reaches_every_job_although_it_is_zipped_with_the_toolkit():
    made = pytorch("c_compiler_version=13")
    assert made.keys() == pytorch().keys()
    assert {job.variant["c_compiler_version"] for job in made.values()} == {"13"}


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["3.9", "3.10", "3.12", "3.14", "3.14t", "3.15", "3.16t"]), min_size=1, unique=True))
def test_each_job_has_just_the_pythons_that_were_asked_for(pythons):
    for job in jobs(ROOT, *(f"python={one}" for one in pythons)):
        assert list(map(python_label, job.pythons)) == pythons


def test_jobs_that_become_alike_are_one(tmp_path):
    files = {f".ci_support/linux_64_{one}.yaml": f"{JOB}zlib:\n- '{one}'\n" for one in ("1.2", "1.3")}
    write(tmp_path, {"recipe/meta.yaml": RECIPE, "mine.yaml": b"\xef\xbb\xbfzlib:\r\n- 1.10\r\n", **files})
    for found in (jobs(tmp_path, "zlib=1.10"), jobs(tmp_path, files=[tmp_path / "mine.yaml"])):
        assert [job.variant["zlib"] for job in found] == ["1.10"]
        assert found[0].pythons == ({"python": "3.12.* *_cpython"},)
    assert [job.config for job in jobs(tmp_path, files=[tmp_path / ".ci_support/linux_64_1.3.yaml"])] == [
        "linux_64_1.3"
    ]


def test_a_whole_pinning_stands_in_for_ci_support_and_lies_beneath_the_recipe(tmp_path):
    files = {".ci_support/linux_64_.yaml": JOB, "recipe/conda_build_config.yaml": "fmt:\n- '12'\n"}
    write(tmp_path, {"recipe/meta.yaml": RECIPE, "pins.yaml": PINNING, **files})
    assert "--variant-file" in feedwright("-C", tmp_path, "list", expect=2).stderr
    (job,) = json.loads(feedwright("-C", tmp_path, "list", "--json", "--variant-file", tmp_path / "pins.yaml").stdout)
    assert (job["pythons"], job["variant"]["zlib"], job["variant"]["fmt"]) == (["3.11"], "1.1", "12")


def test_a_channel_comes_before_the_recipes_own(tmp_path, monkeypatch):
    write(tmp_path, {"recipe/meta.yaml": RECIPE, "made/noarch/repodata.json": "{}"})
    monkeypatch.chdir(tmp_path)
    (job,) = jobs(tmp_path, channels=["made", "conda-forge/label/rc"])
    assert job.channels == (str(tmp_path / "made"), "conda-forge/label/rc", "conda-forge")


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"variants": ["blas_impl"]}, "not KEY=VALUE"),
        ({"variants": ["blas_impl=a\nb"]}, "not KEY=VALUE"),
        ({"variants": ["blas_imp=mkl"]}, "did you mean blas_impl"),
        ({"variants": ["target_platform=osx-64"]}, "cannot set"),
        ({"files": ["absent.yaml"]}, "no such variant file"),
        ({"channels": ["./absent"]}, "no such channel folder"),
        ({"channels": ["a,b"]}, "repeat --channel"),
        ({"channels": ["https://me:hunter2@example.invalid/a"]}, "cannot hold a login"),
    ],
)
def test_bad_input_is_refused(given, said):
    with pytest.raises(InputError, match=said) as raised:
        Project.open(ROOT, LocalVariants.parse(**given)).jobs()
    assert "hunter2" not in str(raised.value)


def test_a_release_is_not_varied():
    done = feedwright("-C", ROOT, "build", "--dry-run", "--release", "--variant", "blas_impl=mkl", expect=2)
    assert "without --variant blas_impl=mkl" in done.stderr
