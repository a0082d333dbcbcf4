"""Each mistake gives its exit status and its cause, as early as it can be known."""

import json
import subprocess
import tarfile

import pytest
from building import build, edit, report_of, tiny
from support import feedwright, write


def fails(project, status, *args, **options):
    said = feedwright("-C", project, "build", *args, expect=status, **options).stderr
    assert not list(project.glob("output/*/*.conda"))
    return said


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["linux-64-nothing"], "no job matches 'linux-64-nothing'"),
        (["--python", "3.1"], "the matrix has no Python 3.1"),
        (["--cuda-arch", "8.6"], "needs a CUDA job"),
        (["--cuda-arch", "86"], "'86' is not a CUDA architecture"),
        (["--release", "--python", "3.12"], "a release is built as the recipe states"),
        (["--locked"], "feedwright lock"),
        (["--engine", "rattler-build"], "cannot read this recipe"),
    ],
)
def test_bad_usage(shared_project, args, message):
    assert message in fails(shared_project, 2, *args)


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    return tiny(tmp_path_factory.mktemp("tiny"))


def test_a_missing_patch_and_one_that_does_not_apply(tmp_path):
    project = tiny(tmp_path, {"source/two.c": "int deux(void);\n"})
    assert "0001-Count-to-two.patch" in fails(project, 6)
    (project / "recipe/patches/0001-Count-to-two.patch").unlink()
    assert "meta.yaml:7: there is no patches/0001" in fails(project, 2)


def test_a_wrong_checksum(tmp_path):
    project = tiny(tmp_path)
    with tarfile.open(tmp_path / "tiny.tar.gz", "w:gz") as archive:
        archive.add(project / "source", "tiny-1.0")
    edit(project / "recipe/meta.yaml", "path: ../source", f"url: {tmp_path.as_uri()}/tiny.tar.gz\n  sha256: {'a' * 64}")
    said = fails(project, 2)
    assert "the checksum of tiny.tar.gz is wrong" in said
    assert "meta.yaml:" in said


def test_an_unsolvable_test_environment_fails_before_anything_compiles(tmp_path):
    project = tiny(tmp_path)
    edit(project / "recipe/meta.yaml", "- six", "- six >=99")
    said = fails(project, 7)
    assert "cannot solve the test environment of tiny for Python 3.12" in said
    assert "six >=99" in said
    assert "compiling" not in said


def test_a_compile_error_is_shown_and_the_other_job_keeps_going(tmp_path):
    project = tiny(tmp_path)
    edit(project / "conda_build_config.yaml", "  - plain", "  - broken\n  - plain")
    edit(
        project / "recipe/build.sh",
        "cmake -G",
        '[ "${flavour}" = plain ] || echo "int x = missing;" >> one.c\ncmake -G',
    )
    said = feedwright("-C", project, "build", "--keep-going", expect=7).stderr
    assert "one.c:3:9: error: 'missing' undeclared" in said.replace("\u2018", "'").replace("\u2019", "'")
    report = report_of(project)
    assert [job["status"] for job in report["jobs"]] == ["failed", "built"]
    assert report["jobs"][1]["cache_hits"] >= 1, "the second variant takes objects from the first"


def test_a_package_that_fails_the_audit_stays_out_until_that_is_accepted(tmp_path):
    project = tiny(tmp_path)
    with (project / "recipe/build.sh").open("a") as script:
        script.write('install -m 644 "$PREFIX/bin/tiny" "$PREFIX/bin/helper"\n')
    said = fails(project, 7)
    assert "bin/helper" in said
    rule = said.partition("--accept ")[2].split()[0]
    assert rule in [finding["rule"] for finding in build(project, "--accept", rule)["outputs"][0]["findings"]]


def test_a_job_for_another_machine(tmp_path):
    project = write(
        tiny(tmp_path), {".ci_support/osx.yaml": "target_platform: osx-arm64\nflavour: plain\nc_stdlib: x\n"}
    )
    assert "these jobs are built on osx-arm64" in fails(project, 5)


def test_a_full_disk(tmp_path):
    project, small = tiny(tmp_path), tmp_path / "small"
    small.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4k", "none", small], capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted here")
    try:
        (small / "filler").write_bytes(bytes(4096))
        assert "No space left on device" in fails(project, 5, "--output", small)
        assert not [path for path in small.rglob("*") if path.suffix in (".conda", ".partial")]
    finally:
        subprocess.run(["umount", small], check=True)


def test_a_locked_build_names_the_package_that_differs(tmp_path):
    project = tiny(tmp_path)
    feedwright("-C", project, "lock")
    path = project / "environments.lock"
    original = path.read_text()
    assert "://" not in original
    lock = json.loads(original)
    for pins in lock["jobs"]["linux-64-cpu"]["solves"].values():
        for pin in (pin for pin in pins if pin[0] == "ninja"):
            pin[3] = "0" * 64
    path.write_text(json.dumps(lock))
    said = fails(project, 7, "--locked")
    assert "ninja" in said
    assert "another sha256" in said


@pytest.mark.slow
def test_a_locked_build_keeps_an_older_package(tmp_path):
    project = tiny(tmp_path)
    local = tmp_path / "channel"
    edit(project / "conda_build_config.yaml", "flavour:", f"channel_sources: {local},conda-forge\nflavour:")
    write(local, {"noarch/repodata.json": "{}"})
    feedwright("-C", project, "lock")

    def six(report):
        return next(
            pin[1] for pin in report["jobs"][0]["environments"]["tiny for Python 3.12: test"] if pin[0] == "six"
        )

    locked = six(build(project, "--locked"))
    newer = {"package": {"name": "six", "version": "99"}, "build": {"noarch": "generic"}}
    write(tmp_path / "six", {"meta.yaml": json.dumps(newer)})
    feedwright("-C", tmp_path / "six", "build", "--output", local)
    assert six(build(project, "--locked")) == locked != "99"
    assert "No module named 'six'" in feedwright("-C", project, "build", expect=7).stderr
