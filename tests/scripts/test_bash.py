"""Following a script gives what bash gives when it runs it."""

import json
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import REFERENCE, ROOT, needs_reference, published, write

from feedwright.errors import InputError
from feedwright.project import Project
from feedwright.project.published import recipe_of
from feedwright.project.variants import read_variants
from feedwright.resolved import Job, ResolvedOutput, Script
from feedwright.scripts import follow

JOB = Job("job", "linux-aarch64", "linux-64", {"cuda": "12.9", "blas": "mkl", "count": "14"})


def followed(script, job, name, version="2.13.0"):
    output = ResolvedOutput(name, version, 0, "", script=(Script(str(script), script.suffix),))
    return follow(output, job, script.parent)


def traced(folder, text, **more):
    return followed(write(folder, {"build.sh": text, **more}) / "build.sh", JOB, "core")


def values(environment):
    return {name: fact.value for name, fact in environment.items()}


words = st.sampled_from(
    [
        *("a", "'$b c'", '"$cuda"', "${cuda%.*}", '"${cuda#*.}-$blas"', "$blas/x:$cuda/y:$count", "${cuda//./}"),
        *('"${absent:-d e}"', "${blas:+on}", "${cuda:0:2}", '"\\$ \\" é"', '"$(echo $blas | sed s/k/x/g)"', '""'),
        *('"$XA $XB"', '"a $blas/$cuda.$count b"', "${target_platform##*-}", "${blas^^}", "$PKG_NAME-$XA"),
    ]
)
simple_tests = st.sampled_from(
    [
        *('"$cuda" == 12.*', '$cuda == "12.*"', '"$target_platform" != *-64', "$count -ge 14", '-z "${absent:-}"'),
        *('"$blas" == "m"*', "$cuda =~ ^1[13]\\.", '"$build_platform" != "$target_platform"', '-n "$XA"', "$XB == a"),
    ]
)
tests = st.recursive(
    simple_tests,
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from(["&&", "||"]), inner) | st.builds("! ( {} )".format, inner)
    ),
    max_leaves=3,
)
names = st.sampled_from(["XA", "XB", "XC"])
statements = st.recursive(
    st.builds(str.format, st.sampled_from(["export {}={}", "{}={}", "{}+={}", "f {} {}"]), names, words),
    lambda inner: st.one_of(
        st.builds("{}\n{}".format, inner, inner),
        st.builds(
            "if [[ {} ]]; then\n{}\nelif [[ {} ]]; then\n{}\nelse\n{}\nfi".format, tests, inner, tests, inner, inner
        ),
        st.builds("[[ {} ]] && {{\n{}\n}}".format, tests, inner),
        st.builds('[ "$blas" = {} ] || {{\n{}\n}}'.format, st.sampled_from(["mkl", "x -o $count -lt 3"]), inner),
        st.builds("case $cuda in\n13.0|11*) {};;\n12.[{}]) {};;\nesac".format, inner, st.sampled_from("89"), inner),
        st.builds("for i in 1 2; do\n{}\ndone".format, inner),
        st.builds("(\n{}\n)".format, inner),
    ),
    max_leaves=6,
)


@given(statements)
def test_scripts_agree_with_bash(tmp_path_factory, body):
    script = f'f() {{ local XC=kept; export XD="$1$XC"; }}\nexport XA=1 XB=2\nXC=3\n{body}\n'
    given = {**JOB.variant, "target_platform": JOB.platform, "build_platform": JOB.build_platform, "PKG_NAME": "core"}
    said = subprocess.check_output(["bash", "-c", f"{script}/usr/bin/env"], env=given, text=True)
    ran = dict(re.findall(r"^(X.)=(.*)$", said, re.MULTILINE))
    assert values(traced(tmp_path_factory.mktemp("script"), script).environment) == ran


def test_an_undecided_branch_keeps_only_what_both_sides_agree_on(tmp_path):
    trace = traced(tmp_path, "if [ -f x ]; then export A=1 B=2; else export A=1; fi\n[ -d y ] || exit 1\n")
    assert values(trace.environment) == {"A": "1", "B": "$(either '2' or '${B}')"}
    assert trace.failure is None


def test_places_conditions_and_reasons(tmp_path):
    helper = 'if [[ $blas == mkl ]]; then\n  # the vendor\n  # is faster\n  CFLAGS="$CFLAGS -w"\nfi\n'
    script = 'source "$RECIPE_DIR/helper.sh"\nA=1 python -m pip install . | tee log\nexport LATE=1\n'
    trace = traced(tmp_path, script, **{"helper.sh": helper})
    flags = trace.environment["CFLAGS"]
    assert values(trace.environment) == {"CFLAGS": "${CFLAGS} -w", "A": "1"}
    assert flags.place == (str(tmp_path / "helper.sh"), 4)
    assert (flags.condition, flags.why) == ("[[ $blas == mkl ]]", "the vendor is faster")
    assert [command.status_lost for command in trace.commands] == [True, False]
    assert not traced(tmp_path, "set -euo pipefail\nmake | tee log\n").commands[0].status_lost


def test_nothing_is_run(tmp_path):
    mark = tmp_path / "ran"
    assert traced(tmp_path, f"touch {mark}\nexport A=$(touch {mark})\n").environment["A"].value.startswith("$(touch")
    assert not mark.exists()


@pytest.mark.parametrize(
    "script",
    [
        "A=ab\n" + "A=$A$A\n" * 40,
        "( " * 3000 + "a" + " )" * 3000,
        "for i in 1 2 3 4; do\n" * 12 + ":\n" + "done\n" * 12,
    ],
    ids=["growing", "nested", "looping"],
)
def test_excess_is_refused(script, tmp_path):
    with pytest.raises(InputError, match=r"limit|too deeply"):
        traced(tmp_path, script)


PIECES = ["if ", "then ", "fi", "case ", " in ", "esac", "[[ ", " ]]", "export ", "A=", "$", "${", "}", "$(", ")", "("]
PIECES += [
    '"',
    "'",
    "\n",
    " ",
    ";",
    ";;",
    "|",
    "&&",
    "a",
    "for ",
    "do ",
    "done",
    "=~ ",
    "[",
    "\\",
    "f() ",
    "{ ",
    "set ",
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), min_size=6, max_size=6))
def test_broken_scripts_are_followed_as_far_as_they_go(tmp_path_factory, scripts):
    folder = tmp_path_factory.mktemp("broken")
    for script in scripts:
        assert traced(folder, script).files == [folder / "build.sh"]


def test_the_generated_scripts_export_what_the_model_says():
    for resolved in Project.open(ROOT).resolve():
        windows = resolved.job.platform.startswith("win-")
        core, script = resolved.outputs[0], ROOT / "recipe" / ("bld.bat" if windows else "build.sh")
        found = values(followed(script, resolved.job, core.name, core.version).environment)
        modelled = values(follow(core, resolved.job, script.parent).environment)
        # These are the generated script's own flags, and what depends on the machine's CI variable.
        assert [n for n in modelled | found if modelled.get(n) != found.get(n) and not re.match("_|MAX_JOBS", n)] == []
        stated = {name: value for name, value in values(resolved.environment).items() if value or not windows}
        # The model leaves a reference to another of its variables as it is written.
        stated = {name: value.replace("%CUDA_CFLAGS%", found.get("CUDA_CFLAGS", "")) for name, value in stated.items()}
        stated["MAX_JOBS"] = found["MAX_JOBS"]  # a step computes it
        assert {name: found.get(name) for name in stated} == stated
        assert windows or found == stated


@needs_reference
def test_the_published_script_exports_what_a_run_of_it_did():
    script = recipe_of(published("libtorch-2.13.0")) / "build.sh"
    inherited = {"CFLAGS", "CXXFLAGS", "LDFLAGS", "LDFLAGS_LD", "CMAKE_ARGS", "CMAKE_LIBRARY_PATH", "MAX_JOBS"}
    for path in sorted((REFERENCE / "variants").glob("[lo]*.yaml")):
        platform = path.stem.split("_")[0]
        variant = {k: v[0] for k, v in read_variants(path, platform, platform).items() if isinstance(v, list)}
        variant.pop("zip_keys")
        found = followed(script, Job("", platform, platform, variant), "libtorch").environment
        ran = json.loads((REFERENCE / f"facts/{path.stem}.json").read_text())["environment"]
        assert found.keys() == ran.keys()
        assert all(re.sub("[{}]", "", found[name].value) == ran[name] for name in ran.keys() - inherited)
