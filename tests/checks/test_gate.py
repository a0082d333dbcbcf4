"""What makes the check a gate: no silent pass, one finding for a cause, only what is new, safe edits and SARIF."""

import json

import pytest
from checks.check_support import checked, small_model, summary
from handwritten.feedstock import ARM, CUDA, WIN, X86, edit, feedstock, line_of
from support import feedwright, write

from feedwright import Project, check, fix_findings
from feedwright.system.git_and_patch import Git

META, BUILD, BAT = "recipe/meta.yaml", "recipe/build.sh", "recipe/bld.bat"
LATE = 'export CUDAFLAGS="-w"\n'


def errors(folder, *globs, **options):
    return [one for one in checked(folder, *globs, **options) if one.severity == "error"]


@pytest.fixture
def project(tmp_path):
    """Without a fault."""
    root = feedstock(tmp_path / "feed stock")
    edit(root / META, "    requirements:\n", f"{EXPORTS}    requirements:\n")
    edit(root / META, "# later ones drop old GPUs", "# only the core links it")
    return root


EXPORTS = """\
      run_exports:
        - {{ pin_subpackage('libtorch', max_pin='x.x') }}
        - {{ pin_subpackage('pytorch', max_pin='x.x') }}
"""


def commit(folder):
    git = Git(folder)
    git("init")
    git("add", "-A")
    git("commit", "-m", "Start", "--author", "Example <example@example.invalid>")


def test_the_sample_has_no_error(project):
    assert errors(project) == []


def test_a_recipe_that_skips_every_job_fails(project):
    edit(project / META, "  number:", "  skip: true  # [linux or win]\n  number:")
    assert summary(errors(project)) == [("no-job", "error", line_of(project / META, "skip: true"))]


def test_files_that_are_older_than_the_model_fail(tmp_path):
    feedwright("-C", small_model(tmp_path), "generate")
    assert check(Project.open(tmp_path)) == []
    model = tmp_path / "recipe/model.py"
    edit(model, '"one", ', '"one", host="zlib"')
    (found,) = check(Project.open(tmp_path))
    assert (found.rule, found.severity, found.place.file) == ("generated-stale", "error", str(tmp_path / META))


def test_a_job_that_cannot_be_rendered_hides_no_other(project):
    edit(project / META, "package:", "{% set a = nothing.here %}  # [win]\npackage:")
    edit(project / BUILD, "rm -f", LATE + "rm -f")
    found = {one.rule: one.subjects for one in errors(project)}
    assert found == {"recipe-invalid": (WIN,), "env-late": (X86, CUDA, ARM)}
    assert [one.rule for one in errors(project, "win-*")] == ["recipe-invalid"]


def test_a_line_that_cannot_be_rendered_hides_no_other(project):
    edit(project / META, "    - ninja", "    - ninja {{ nothing.here }}")
    edit(project / META, "summary: A sample", "summary: {{ nor.there }}")
    edit(project / BUILD, "rm -f", LATE + "rm -f")
    before = (project / META).read_bytes()
    assert {(one.rule, *one.place) for one in errors(project)} == {
        ("recipe-invalid", str(project / META), line_of(project / META, "nothing.here")),
        ("recipe-invalid", str(project / META), line_of(project / META, "nor.there")),
        ("env-late", str(project / BUILD), line_of(project / BUILD, "CUDAFLAGS")),
    }
    assert (project / META).read_bytes() == before


def test_a_selector_with_an_unknown_name_hides_no_lost_endif(project):
    edit(project / META, "    - ninja", '    - ninja  # ["rc" in version]')
    edit(project / META, "package:", "{% if win %}\npackage:")
    invalid = [one for one in errors(project) if one.rule == "recipe-invalid"]
    assert invalid[0].place.line == line_of(project / META, "in version]")
    assert "endif" in invalid[1].message


@pytest.mark.parametrize(
    ("file", "first", "line"), [("recipe.yaml", "  numbr: 2", 5), ("meta.yaml", "  string: a\n  number 2", 6)]
)
def test_a_setting_that_cannot_be_read_hides_no_later_fault(tmp_path, file, first, line):
    text = f"package:\n  name: a\n  version: '1'\nbuild:\n{first}\nrequirements:\n  run:\n    - b >=2,<1\n"
    found = summary(checked(write(tmp_path, {file: text})))
    assert found == [("recipe-invalid", "error", line), ("requirement-invalid", "error", line + 3)]


def test_a_script_that_is_not_utf8_is_named(project):
    (project / BUILD).write_bytes(b"make\n# caf\xe9\n")
    assert [one.place for one in errors(project)] == [(str(project / BUILD), 2)]


def test_an_absent_script_that_stops_the_render_has_its_line(tmp_path):
    meta = "package:\n  name: a\n  version: 1\noutputs:\n  - name: b\n    script: b.sh\n"
    (found,) = checked(write(tmp_path, {"meta.yaml": meta}))
    assert (found.message, found.place.line) == ("there is no b.sh", 6)


@pytest.mark.parametrize(("line", "count"), [("rm .gitmodules", 1), ("touch a\nrm a", 0), ("rm -f .gitmodules", 0)])
def test_a_removal_that_the_next_output_repeats(project, line, count):
    edit(project / BUILD, "set -ex", f"set -ex\n{line}")
    assert [one.rule for one in checked(project, X86)].count("removal-repeated") == count


def test_a_byte_order_mark_counts_once_it_is_committed(project):
    (project / BUILD).write_bytes(b"\xef\xbb\xbf" + (project / BUILD).read_bytes())
    assert "script-bytes" not in {one.rule for one in checked(project, X86)}
    commit(project)
    assert "script-bytes" in {one.rule for one in checked(project, X86)}


def test_one_cause_is_one_finding_with_its_jobs_in_words(project):
    pins = "".join(f"        - libtorch {{{{ version }}}} {word}*  # [linux]\n" for word in ("cpu", "gpu"))
    edit(project / META, "        - {{ pin_subpackage('libtorch', exact=True) }}\n", pins)
    (found,) = errors(project)
    assert (found.rule, found.where) == ("sibling-unmatched", "Linux only")
    assert [echo.place.line for echo in found.also] == [line_of(project / META, "gpu*")]
    assert "in: Linux only\n  also: " in feedwright("-C", project, "check", expect=1).stdout


def test_style_is_shown_only_when_asked_for(project):
    edit(project / BUILD, "rm -f", "rm $(ls)\nrm -f")
    assert "SC2046" not in feedwright("-C", project, "check").stdout
    assert "style[shellcheck]" in feedwright("-C", project, "check", "--style").stdout


def test_since_leaves_out_what_was_there_although_it_moved(project):
    edit(project / BUILD, "rm -f", LATE + "rm -f")
    commit(project)
    edit(project / BUILD, "set -ex", "set -ex\n\n\nexport PYTORCH_BUILD_NUMBER=7")
    assert {one.rule for one in errors(project)} == {"env-late", "build-number"}
    assert [one.rule for one in checked(project, since="HEAD")] == ["build-number"]
    assert "no such revision" in feedwright("-C", project, "check", "--since", "nonesuch", expect=2).stderr


def test_since_shows_an_old_fault_that_reaches_another_platform(project):
    edit(project / BUILD, "rm -f", f'if [[ "$target_platform" == linux-64 ]]; then\n{LATE}fi\nrm -f')
    commit(project)
    edit(project / BUILD, "== linux-64 ]]", "== linux-* ]]")
    assert [one.rule for one in checked(project, since="HEAD")] == ["env-late"]


@pytest.mark.parametrize(
    ("selector", "mended"),
    [
        ("cuda_compiler_version and linux", 'cuda_compiler_version != "None" and linux'),
        ("cuda_compiler_version == 13.0", 'cuda_compiler_version == "13.0"'),
        ('cuda_compiler_version != "none"', 'cuda_compiler_version != "None"'),
        ("linus", "linus"),
    ],
)
def test_fix_changes_only_the_faulty_words(project, selector, mended):
    def saved(text):
        return ("\ufeff" + plain.replace("0002-paths.patch", f"0002-paths.patch  # [{text}]")).replace("\n", "\r\n")

    plain = (project / META).read_text()
    write(project, {META: saved(selector)})
    feedwright("-C", project, "check", "--fix", expect=int(selector == mended))
    assert (project / META).read_bytes() == saved(mended).encode()


@pytest.mark.parametrize(
    ("top", "line", "mended"),
    [
        ("", "if %ERRORLEVEL% neq 0 exit 1", "if errorlevel 1 exit 1"),
        ("", "if %ERRORLEVEL% neq 0 exit %ERRORLEVEL%", "if %ERRORLEVEL% neq 0 exit %ERRORLEVEL%"),
        ("setlocal EnableDelayedExpansion", "if %ERRORLEVEL% neq 0 exit 1", "if !ERRORLEVEL! neq 0 exit 1"),
    ],
)
def test_fix_mends_a_stale_status_where_that_is_safe(project, top, line, mended):
    script = "{}\nif exist a (\n  del a\n  {}\n)\n"
    write(project, {BAT: script.format(top, line)})
    fix_findings(Project.open(project), [one for one in checked(project) if one.rule == "cmd-stale-read"])
    assert (project / BAT).read_text() == script.format(top, mended)


def test_sarif_names_files_from_the_working_folder(project):
    edit(project / BUILD, "rm -f", LATE + "rm -f")
    done = feedwright("-C", project, "check", "--sarif", expect=1, cwd=project.parent)
    (run,) = json.loads(done.stdout)["runs"]
    (result,) = (one for one in run["results"] if one["level"] == "error")
    assert {"id": result["ruleId"]} in run["tool"]["driver"]["rules"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "feed%20stock/recipe/build.sh"},
        "region": {"startLine": line_of(project / BUILD, "CUDAFLAGS")},
    }
