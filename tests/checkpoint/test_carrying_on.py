"""Real builds, each on a runner with a cache and a project folder of its own, whose paths differ in length."""

import shutil
import time
from zipfile import ZipFile

import psutil
import pytest
import zstandard
from building import FILES, build, compiled, edit, report_of, tiny
from machines import Gate, gated, own_cache, resealed
from plain_recipes import plain, ran
from support import feedwright
from v1_recipes import BUILD_CORE, tiny_v1

from feedwright.building import run
from feedwright.building.options import BuildOptions
from feedwright.project import Project
from feedwright.system.cache import work_dir
from feedwright.system.files import sha256_of

LIBRARY = "linux-64/libtiny-1.0-plain_0.conda"


@pytest.fixture
def runner(tmp_path_factory):
    """Makes a machine with a checkout of the project in `runner.origin`."""
    home = tmp_path_factory.mktemp("r")

    def new(name):
        return shutil.copytree(home / "origin", home / name / "project"), own_cache(home / name / "c")

    new.origin = home / "origin"
    return new


def build_until(time_is_up, project, environment, checkpoint=None, **options):
    """The time runs out at a known point, however slow this machine is."""

    class Options(BuildOptions):
        def time_is_up(self, elapsed):
            return time_is_up()

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEEDWRIGHT_CACHE_DIR", environment["FEEDWRIGHT_CACHE_DIR"])
        built = run.build(Project.open(project), Options(time_limit=600, checkpoint=checkpoint, **options))
    assert (built.errors, built.report.status) == ((), "out of time")
    return report_of(project)


def test_three_runners_compile_each_object_once_and_make_each_package_once(runner, tmp_path):
    mid_compile, mid_job = gated(runner.origin, tmp_path)
    carried = tmp_path / "carried.zip"

    first, environment = runner("a")
    mid_compile.close()
    report = build_until(mid_compile.reached, first, environment)
    assert (compiled(report), report["outputs"]) == (3, [])
    assert report["checkpoint"] == str(first / "output/checkpoint.zip")
    assert not psutil.pid_exists(mid_compile.reached()) or psutil.Process(mid_compile.reached()).status() == "zombie"
    shutil.copy(report["checkpoint"], carried)

    second, environment = runner("bbbbbbbb")
    mid_job.close()
    report = build_until(
        lambda: mid_job.reached() and (second / "output" / LIBRARY).exists(), second, environment, carried
    )
    assert (compiled(report), report["jobs"][0]["cache_hits"]) == (1, 3)

    third, environment = runner("cccc")
    report = build(third, "--checkpoint", carried, env=environment)
    assert (report["status"], compiled(report)) == ("succeeded", 0)
    assert [(one["name"], one["reused"]) for one in report["outputs"]] == [("libtiny", True), ("tiny", False)]
    assert sha256_of(third / "output" / LIBRARY) == sha256_of(second / "output" / LIBRARY)
    assert "testing libtiny" not in [phase["name"] for phase in report["jobs"][0]["phases"]]
    assert (third / "output/report.html").exists()

    assert build(third, "--checkpoint", carried, env=environment)["jobs"][0]["status"] == "unchanged"
    assert not (third / "output/report.html").exists()


@pytest.mark.slow
def test_the_command_ends_within_its_limit(runner, tmp_path):
    gated(runner.origin, tmp_path)[0].close()
    project, environment = runner("a")
    began = time.monotonic()
    feedwright("-C", project, "build", "--time-limit", "1m", env=environment, expect=130)
    assert 54 <= time.monotonic() - began < 60
    assert compiled(build(project, "--checkpoint", project / "output/checkpoint.zip", env=environment)) == 1


@pytest.mark.slow
def test_the_next_runner_takes_the_packages_that_were_solved_before(runner, tmp_path):
    gate = gated(runner.origin, tmp_path)[0]
    gate.close()
    project, environment = runner("a")
    file = build_until(gate.reached, project, environment)["checkpoint"]
    with ZipFile(file) as archive:
        manifest = archive.read("checkpoint.json").replace(b'["zlib","', b'["zlib","0.0.')
    file = resealed(file, tmp_path / "older.zip", {"checkpoint.json": manifest})
    assert "zlib ==0.0." in feedwright("-C", project, "build", "--checkpoint", file, env=environment, expect=7).stderr


def test_no_package_or_object_that_holds_a_secret_is_carried(runner, tmp_path, monkeypatch):
    secret, gate = "made-up-0123456789", Gate(tmp_path / "testing")
    monkeypatch.setenv("MY_TOKEN", secret)
    first = 'echo "const char *token = \\"${MY_TOKEN}\\";" >> one.c\n'
    tiny(runner.origin, {"recipe/build.sh": first + FILES["recipe/build.sh"], "recipe/run_test.sh": gate.script})
    edit(runner.origin / "recipe/meta.yaml", "  number: 0\n", "  number: 0\n  script_env:\n    - MY_TOKEN\n")
    edit(runner.origin / "recipe/meta.yaml", "  commands:\n    - tiny | diff - expected.txt\n", "")
    project, environment = runner("a")
    gate.close()
    with ZipFile(build_until(gate.reached, project, environment)["checkpoint"]) as archive:
        assert not [name for name in archive.namelist() if "libtiny" in name]
        entries = [archive.read(name) for name in archive.namelist() if name.startswith("objects/")]
    frames = [entry[entry.index(zstandard.FRAME_HEADER) :] for entry in entries]
    held = b"".join(zstandard.ZstdDecompressor().decompressobj().decompress(frame) for frame in frames)
    assert (b"three.c" in held, secret.encode() in held) == (True, False)
    monkeypatch.setenv("FEEDWRIGHT_CACHE_DIR", environment["FEEDWRIGHT_CACHE_DIR"])
    [left] = work_dir().glob("*/engine")
    assert [*left.parent.glob("logs/*"), *left.glob("work*/build_env_setup.sh")] == []


@pytest.mark.slow
def test_a_recipe_yaml_is_carried_on_from_the_middle_of_its_staging_output(runner, tmp_path):
    gate = Gate(tmp_path / "mid-compile")
    script = BUILD_CORE.replace("\n", f"\ncmake --build build --target core\n{gate.script}", 1)
    edit(
        tiny_v1(runner.origin, {"recipe/build_core.sh": script}) / "source/one.c",
        "int one",
        "#include <zlib.h>\nint one",
    )
    first, environment = runner("a")
    gate.close()
    report = build_until(gate.reached, first, environment)
    assert compiled(report) == 3
    second, environment = runner("bbbbbbbb")
    report = build(second, "--checkpoint", report["checkpoint"], env=environment)
    assert (report["status"], compiled(report), report["jobs"][0]["cache_hits"]) == ("succeeded", 1, 3)


@pytest.mark.parametrize("format", [pytest.param("v0", marks=pytest.mark.slow), "v1"])
def test_a_package_that_a_checkpoint_holds_untested_is_tested_by_the_next_runner(runner, tmp_path, format):
    journal = plain(tmp_path, format)
    shutil.copytree(journal, runner.origin)
    edit(runner.origin / "recipe/install.sh", "mkdir", '[ "$PKG_NAME" != user ] || [ -e $GO ] || sleep 600\nmkdir')
    edit(runner.origin / "recipe/install.sh", "$GO", str(tmp_path / "go"))
    (first, its_cache), checkpoint = runner("first"), tmp_path / "checkpoint.zip"
    wanted = {"packages": ("user",), "no_test": True}
    build_until(lambda: any(first.glob("output/*/base-*.conda")), first, its_cache, checkpoint, **wanted)
    (tmp_path / "go").touch()
    ran(journal)
    second, its_cache = runner("second")
    report = build(second, "--package", "user", "--checkpoint", checkpoint, env=its_cache)
    is_kept = format == "v1"  # the scripts of a meta.yaml share a work folder, so `user` needs that of `base` run again
    assert [(one["tests"], one["reused"]) for one in report["outputs"]] == [("passed", is_kept), ("passed", False)]
    assert {"test base", "test user"} <= set(ran(journal))
