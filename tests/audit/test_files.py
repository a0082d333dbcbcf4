import base64
import hashlib
import json

import pytest
from audit.building import Link, Mode, compiled, kinds
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, feedwright

from feedwright.auditing import RULES, audit
from feedwright.auditing.cmake_script import live_commands

SITE = "lib/python3.11/site-packages"
BUILD = "/home/builder/bld/thing_1786372124694"
PLACEHOLDER = f"{BUILD}/_h_env" + "_placehold" * 20


def test_a_program_needs_its_execute_bit(judged):
    program = compiled("tool", source="int main(void) { return 0; }")
    for content in (program, "#!/bin/sh\n"):
        assert kinds(judged({"bin/tool": Mode(content, 0o664)})) == ["error[program-not-executable]"]
    assert judged({"bin/tool": program, "bin/notes": Mode("text", 0o644), "bin/a.sh": Mode("#!/bin/sh", 0o644)}) == []


@pytest.mark.parametrize("file", ["__pycache__/a.cpython-313.pyc", "_C.cpython-313-x86_64-linux-gnu.so"])
def test_files_for_another_python(judged, file):
    assert kinds(judged({f"{SITE}/a/{file}": ""})) == ["error[foreign-bytecode]"]
    assert kinds(judged({f"share/{file}": ""}, depends=["python >=3.11,<3.12.0a0"])) == ["error[foreign-bytecode]"]
    assert judged({f"{SITE}/a/{file.replace('313', '311')}": ""}) == []


def test_a_file_with_two_owners(judged, make):
    others = make("other", {"include/a.h": ""}), make("pure", {"site-packages/a.py": ""}, subdir="noarch")
    found = judged({"include/a.h": "", f"{SITE}/a.py": ""}, *others, depends=["other", "pure"])
    assert [finding.message for finding in found if finding.severity == "error"] == [
        "thing and its dependency other both own include/a.h",
        "thing and its dependency pure both own site-packages/a.py",
    ]
    assert kinds(judged({"include/a.h": ""}, *others)) == ["warning[sibling-overlap]"]


def test_links_resolve_across_siblings(judged, make):
    core = make("core", {"lib/libc10.so": "", "share/cmake/a": ""})
    links = {f"{SITE}/torch/lib/libc10.so": Link("../../../../libc10.so"), "lib/cmake": Link("../share/cmake")}
    assert judged(links, core, depends=["core"]) == judged(links, core) == []
    assert kinds(judged(links)) == ["error[dangling-link]"] * 2


@pytest.mark.parametrize("target", ["../../outside", f"{PLACEHOLDER}/lib/real", "link"])
def test_a_link_that_leads_nowhere(judged, target):
    assert kinds(judged({"lib/link": Link(target), "lib/real": ""})) == ["error[dangling-link]"]


def test_libtorch_python_needs_its_link(judged):
    files = {"lib/libtorch_python.so": compiled("libtorch_python.so"), f"{SITE}/torch/__init__.py": ""}
    assert kinds(judged(files)) == ["error[python-library-link]"]
    assert judged(files | {f"{SITE}/torch/lib/libtorch_python.so": Link("../../../../libtorch_python.so")}) == []


def test_a_listed_file_that_is_not_there(judged):
    assert kinds(judged({"info/paths.json": '{"paths": [{"_path": "lib/a"}]}'})) == ["error[absent-file]"]


@pytest.mark.parametrize(
    ("conda", "wheel", "errors"),
    [
        ("2.13.0", "2.13.0.post302", 1),
        ("2.13.0", "2.13.0a0+git1234", 1),
        ("2.13.0", "0.0.0", 1),
        ("2.13.0", "2.13.0+cpu", 0),
        ("2.13.0.rc1", "2.13rc1", 0),
        ("2024.01.5", "2024.1.5", 0),
    ],
)
def test_the_wheels_version_is_the_packages(judged, conda, wheel, errors):
    files = {f"{SITE}/torch-{wheel}.dist-info/METADATA": f"Name: torch\r\nVersion: {wheel}\r\n"}
    assert kinds(judged(files, name="pytorch", version=conda)) == ["error[wheel-version]"] * errors


def test_the_placeholder_hash(judged):
    assert kinds(judged({}, constrains=["pytorch 2.13.0 cpu_h1234567_2"])) == ["error[placeholder-hash]"]


@pytest.mark.parametrize(("configured_for", "lost"), [("libtorch", False), ("pytorch", True)])
def test_a_lost_cmake_cache(judged, make, configured_for, lost):
    header = "-fdebug-prefix-map=/work=/usr/local/src/conda/{}-1.0\n"
    core = make("libtorch", {"include/caffe2/core/macros.h": header.format("libtorch")})
    digest = base64.urlsafe_b64encode(hashlib.sha256(header.format(configured_for).encode()).digest()).decode()
    record = {f"{SITE}/torch-1.0.dist-info/RECORD": f"torch/include/caffe2/core/macros.h,sha256={digest[:-1]},9\n"}
    found = judged(record, core, name="pytorch", depends=["libtorch"])
    assert kinds(found) == ["warning[cache-lost]"] * lost + ["warning[record-lists-absent]"]


@pytest.mark.parametrize("offset", [0, 2**20 - 600, 2**20 - 100, 2**20 - 10])
def test_build_paths_are_told_from_the_prefix_that_gets_rewritten(judged, offset):
    rewritten = {"lib/a.pc": PLACEHOLDER}
    assert judged({"lib/a.pc": " " * offset + PLACEHOLDER + " " * 999}, placeholders=rewritten) == []
    for placeholders in (rewritten, {}):
        found = judged({"lib/a.pc": " " * offset + f"{BUILD}/work/a.c"}, placeholders=placeholders)
        assert kinds(found) == ["warning[build-path]"]


def test_a_build_path_that_nothing_opens_is_no_finding(judged):
    assert judged(dict.fromkeys(["include/a.h", f"{SITE}/a/__config__.py"], f"{BUILD}/work/a.c")) == []


def test_a_build_path_in_a_cmake_file(judged):
    target = f'set_target_properties(a PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "{BUILD}/work/include")'
    assert kinds(judged({"share/cmake/A/a.cmake": target})) == ["error[cmake-build-path]"]
    assert kinds(judged({"share/cmake/A/a.cmake": f"set(BUILT_IN {BUILD}/work)"})) == ["warning[cmake-build-path]"]


def test_only_a_live_find_package_cuda_counts(judged):
    dead = "# find_package(CUDA)\n#[[\nfind_package(CUDA)\n]]\nif(OFF)\nfind_package(CUDA)\nendif()\n"
    dead += 'find_package(CUDAToolkit)\nmessage("find_package(CUDA)")\n'
    assert judged({"share/cmake/A/a.cmake": dead}) == []
    [found] = judged({"share/cmake/A/a.cmake": dead + "if(MSVC)\nelse()\n FIND_PACKAGE( CUDA 12 )\nendif()"})
    assert (found.rule, found.place.line) == ("cmake-find-cuda", 12)


def test_a_config_whose_include_folder_exists_from_one_path_only(judged, make):
    config = 'get_filename_component(TOP "${CMAKE_CURRENT_LIST_DIR}/../../../" ABSOLUTE)\n'
    config += "set(TORCH_INCLUDE_DIRS ${TOP}/include)\n"
    core = make("core", {"share/cmake/Torch/TorchConfig.cmake": config, "include/a.h": ""})
    files = {f"{SITE}/torch/share/cmake": Link("../../../../../share/cmake")}
    assert kinds(judged(files, core, depends=["core"])) == ["warning[cmake-two-paths]"]
    assert judged(files | {f"{SITE}/torch/include": Link("../../../../include")}, core, depends=["core"]) == []


WORDS = [
    "if(",
    "else(",
    "elseif(",
    "endif(",
    "set(",
    "get_filename_component(",
    ")",
    "(",
    '"',
    "${A}",
    "A",
    "NOT",
    "#[[",
]


@given(st.lists(st.sampled_from([*WORDS, " ", "\n", "\\", "ON", "AND"]), max_size=30))
def test_any_text_can_be_read_as_cmake(words):
    lines = [command.line for command in live_commands("a.cmake", "".join(words), lambda _: True)]
    assert lines == sorted(lines)


@pytest.mark.parametrize(
    ("activate", "deactivate", "warnings"),
    [
        ('if [ -n "${A:-}" ]; then\n export A_BACKUP=$A\nfi', 'export A="$A_BACKUP"', 1),
        ('[ -n "${A:-}" ] && export A_BACKUP=$A', "export A=${A_BACKUP}", 1),
        ('if [ -n "${A:-}" ]; then\n export A_BACKUP=$A\nfi', 'export A="${A_BACKUP:-}"', 0),
        ("if true; then A_BACKUP=1; else A_BACKUP=2; fi", "export A=$A_BACKUP", 0),
        ("export A_BACKUP=${A:-}  # if any", "export A=$A_BACKUP", 0),
    ],
)
def test_deactivation_reads_only_what_activation_always_sets(judged, activate, deactivate, warnings):
    files = {"etc/conda/activate.d/a.sh": activate, "etc/conda/deactivate.d/a.sh": deactivate}
    assert kinds(judged(files)) == ["warning[deactivation-unset-variable]"] * warnings


@pytest.mark.parametrize(
    ("script", "warnings"),
    [
        ('[ "$VERBOSE" = 1 ] && echo on', 1),
        ('if [ "$VERBOSE" = 1 ]; then\n echo on\nfi', 1),
        ('if [ -n "${BASH:-}" ]; then\n :\nelif [ -n "$ZSH_NAME" ]; then\n :\nfi', 0),
        ('[ "${VERBOSE:-}" = 1 ] && echo "$CONDA_PREFIX"', 0),
        ('if [ "${CONDA_BUILD:-0}" = 1 ]; then\n export ROOT=$PREFIX\nfi', 0),
    ],
)
def test_activation_reads_only_what_every_user_has(judged, script, warnings):
    assert kinds(judged({"etc/conda/activate.d/a.sh": script})) == ["warning[activation-unset-variable]"] * warnings


def test_names_cannot_steer_the_terminal(judged):
    [found] = judged({"bin/\x1b[2J": Mode("#!/bin/sh", 0o644)})
    assert "\x1b" not in found.message + str(found.place)


def test_a_package_made_again_under_the_same_name_is_read_again(make):
    assert audit([make("a", {"bin/tool": Mode("#!/bin/sh", 0o644)})])
    assert not audit([make("a", {"bin/tool": "#!/bin/sh"})])


def test_the_command_merges_a_finding_that_packages_share(make):
    made = [make("a", {"lib/a.h": ""}, build=build) for build in "01"]
    [found] = json.loads(feedwright("audit", "--json", *made).stdout)["findings"]
    assert (found["rule"], found["subjects"]) == ("stray-header", [path.name for path in made])
    feedwright("audit", "--cuda-arch", "80", made[0], expect=2)
    feedwright("audit", "--blas", "atlas", made[0], expect=2)


def test_the_manual_lists_every_rule():
    manual = (ROOT / "docs/audit.md").read_text()
    assert [rule.id for rule in RULES if f"`{rule.id}`" not in manual] == []
