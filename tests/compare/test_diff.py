import json

import pytest
from checks.check_support import small_model
from handwritten.feedstock import ARM, CUDA, WIN, X86, edit, feedstock
from support import feedwright, published, write

from feedwright import Project, generate
from feedwright.comparison import changed_jobs, diff
from feedwright.system.git_and_patch import Git


@pytest.fixture
def project(tmp_path):
    """In a subfolder of its repository."""
    root, git = feedstock(tmp_path / "feed stock"), Git(tmp_path)
    git("init")
    git("add", "-A")
    git("commit", "-m", "Start", "--author", "Example <example@example.invalid>")
    return root


def said(found):
    return [f"{change.where}: {change.scope}: {change.summary}" for change in found.changes]


def test_an_architecture_is_named_with_its_jobs(project):
    edit(project / "recipe/build.sh", '"8.0;', '"8.0;8.7;')
    found = diff(project)
    assert said(found) == ["aarch64 only: environment: TORCH_CUDA_ARCH_LIST: arch 8.7 added"]
    assert (found.changed, found.unchanged) == ((ARM,), (X86, CUDA, WIN))
    assert "build number" in found.warnings[0]
    assert f"**No rebuild needed:** `{X86}`" in feedwright("-C", project, "diff", "--markdown").stdout
    assert json.loads(feedwright("-C", project, "diff", "--json", "--exit-code", expect=1).stdout)["changed"] == [ARM]


@pytest.mark.parametrize(
    ("file", "old", "new", "jobs"),
    [
        ("recipe/patches/0001-probe.patch", "+new", "+newer", (ARM,)),
        ("recipe/activate.sh", "A=1", "A=2", (X86, CUDA, ARM, WIN)),
        ("recipe/build.sh", "> arch.txt", "> other.txt", (CUDA,)),
        ("recipe/build.sh", "--as-needed", "-O2", (X86, CUDA, ARM)),
        ("recipe/build.sh", "--no-deps -v", "--no-deps -Cfast=1", (X86, CUDA, ARM)),
        ("recipe/bld.bat", "install .", "install sub", (WIN,)),
        (".ci_support/linux_64_cuda.yaml", "zlib:", "MACOSX_SDK_VERSION:\n- '15'\nzlib:", (CUDA,)),
        ("recipe/patches/0002-paths.patch", "@@ -1 +1 @@", "@@ -7 +7 @@", ()),
        ("recipe/README.md", "Notes", "More notes", (X86, CUDA, ARM, WIN)),
        (".ci_support/linux_64_cuda.yaml", "zlib:", "unused:\n- '1'\nzlib:", ()),
    ],
)
def test_a_change_reaches_exactly_its_jobs(project, file, old, new, jobs):
    edit(project / file, old, new)
    assert changed_jobs(project) == jobs


def test_comments_order_and_renumbering_mean_nothing(project):
    edit(project / "recipe/meta.yaml", "    - cmake\n    - ninja", "    - ninja  # fast\n    - cmake")
    edit(project / "recipe/meta.yaml", "0002-paths", "0003-paths")
    (project / "recipe/patches/0002-paths.patch").rename(project / "recipe/patches/0003-paths.patch")
    edit(project / "recipe/build.sh", "rm -f", "# why\necho hello\nrm -f")
    assert not diff(project).changes


def test_a_bump_is_said_once_and_a_skip_with_its_python(project):
    for old, new in (("1.2.0", "1.3.0"), ("build = 3", "build = 0"), ("test_old", "test_older")):
        edit(project / "recipe/meta.yaml", old, new)
    edit(project / "recipe/build.sh", "-w", "-w -g")
    found = diff(project)
    assert said(found) == [
        "all 4 jobs: version: 1.2.0 -> 1.3.0",
        "all 4 jobs: build number: N -> N-3",
        "all 4 jobs: pytorch (Python 3.12) test.skips: test_older added",
        "all 4 jobs: pytorch (Python 3.12) test.skips: test_old removed",
        "Linux only: environment: CXXFLAGS: -g added",
    ]
    assert not found.warnings


def test_a_folder_and_a_job_that_is_new(project, tmp_path):
    older = feedstock(tmp_path / "older")
    (older / ".ci_support/win_64_cpu.yaml").unlink()
    assert said(diff(project, str(older))) == ["Windows only: job: added"]


def test_an_unknown_revision_is_refused(project):
    assert "no such revision" in feedwright("-C", project, "diff", "nonesuch", expect=2).stderr


def test_two_published_packages(tmp_path):
    found = said(diff(tmp_path, str(published("libtorch-2.13.0")), str(published("libtorch-2.14.1"))))
    assert any(line.endswith("version: 2.13.0 -> 2.14.1") for line in found)
    assert any(line.endswith("requirements.host: scikit-build-core added") for line in found)


@pytest.mark.parametrize("file", ["both.sh", "patches/late.patch", "my site.cfg", "../shared/site.cfg"])
def test_a_file_that_a_build_could_read_counts_whether_or_not_the_recipe_names_it(tmp_path, file):
    old, new = (write(feedstock(tmp_path / name) / "recipe", {file: "one"}) for name in ("old", "new"))
    assert changed_jobs(new.parent, str(old.parent)) == ()
    (new / file).chmod(0o755)
    assert changed_jobs(new.parent, str(old.parent)) == (X86, CUDA, ARM, WIN)
    (old / file).chmod(0o755)
    write(new, {file: "two"})
    assert changed_jobs(new.parent, str(old.parent)) == (X86, CUDA, ARM, WIN)


def test_another_jobs_patch_counts_where_a_script_applies_it_by_hand(tmp_path):
    old, new = (feedstock(tmp_path / name) / "recipe" for name in ("old", "new"))
    for recipe in (old, new):
        edit(recipe / "bld.bat", "install .", "install . < %RECIPE_DIR%\\patches\\0001-probe.patch")
    edit(new / "patches/0001-probe.patch", "+new", "+newer")
    assert changed_jobs(new.parent, str(old.parent)) == (ARM, WIN)


def test_jobs_whose_ids_change_are_paired(project):
    for name in ("linux_64_cuda", "linux_aarch64_cuda"):
        edit(project / f".ci_support/{name}.yaml", "13.0", "13.1")
    edit(project / "recipe/meta.yaml", "nccl <2.29", "nccl <2.30")
    found = diff(project)
    assert "jobs with CUDA only: job: id cuda13.0 -> cuda13.1" in said(found)
    assert "jobs with CUDA only: libtorch requirements.host: nccl <2.29 -> <2.30" in said(found)
    assert found.renamed == {"linux-64-cuda13.1": CUDA, "linux-aarch64-cuda13.1": ARM}
    assert (found.changed, found.unchanged) == (tuple(found.renamed), (X86, WIN))


def test_an_output_whose_pythons_are_all_new_is_still_compared(project):
    edit(project / ".ci_support/win_64_cpu.yaml", "- '3.12'\n- '3.13'", "- '3.14'")
    edit(project / "recipe/meta.yaml", "      run:\n", "      run:\n        - sympy  # [win]\n")
    assert "Windows only: pytorch requirements.run: sympy added" in said(diff(project))


def test_a_bump_hides_neither_a_checksum_nor_a_new_address(tmp_path):
    old, new = (feedstock(tmp_path / name) / "recipe/meta.yaml" for name in ("old", "new"))
    for meta, md5 in ((old, "a" * 32), (new, "b" * 32)):
        edit(meta, "  sha256: " + "0123456789abcdef" * 4, f"  md5: {md5}")
        tests = "".join(f"        - test -d lib/{name}_{{{{ version | replace('.', '_') }}}}\n" for name in "abc")
        edit(meta, "      commands:\n", f"      commands:\n{tests}")
    edit(new, "1.2.0", "1.3.0")
    edit(new, "example.invalid/torch", "example.invalid/get?name=torch")
    edit(new, "lib/c_", "lib/d_")
    assert [line.removeprefix("all 4 jobs: ") for line in said(diff(new.parents[1], str(old.parents[1])))] == [
        "version: 1.2.0 -> 1.3.0",
        "source: url https://example.invalid/torch-1.2.0.tar.gz -> https://example.invalid/get?name=torch-1.3.0.tar.gz",
        f"source: md5 {'a' * 32} -> {'b' * 32}",
        "test.commands: the version in them changed",
        "pytorch test.commands: test -d lib/c_1_2_0 removed",
        "pytorch test.commands: test -d lib/d_1_3_0 added",
    ]


def test_generated_files_count_beside_the_model(tmp_path):
    steps = {"recipe/steps/s.sh": "make\n", "recipe/steps/s.bat": "nmake\n"}
    old, new = (small_model(tmp_path / name, 'steps=Step("s")', files=steps) for name in ("old", "new"))
    for folder in (old, new):
        edit(folder / "recipe/meta.yaml", "path: ..", f"url: https://example.invalid/a.tar.gz\n  sha256: {'a' * 64}")
        generate(Project.open(folder))
    edit(new / "recipe/steps/s.bat", "nmake", "nmake all")
    assert "run `feedwright generate`" in diff(new, str(old)).warnings[-1]
    generate(Project.open(new))
    assert changed_jobs(new, str(old)) == (WIN,)
    edit(new / "recipe/build.sh", "make\n", "make -k\n")
    found = diff(new, str(old))
    assert found.changed == (X86, WIN)
    assert "Linux only: one script: make -k added" in said(found)
