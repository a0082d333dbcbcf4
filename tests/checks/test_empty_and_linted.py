"""Empty keys, and the kinds that conda-smithy's linter knows. The slow tests ask the real tools."""

import json
import subprocess

import pytest
from checks.check_support import checked, summary
from recipe.test_feedstock import SMITHY
from support import feedwright, write

TOP = "package:\n  name: k\n  version: '1'\n"
OUTPUT = "package:\n  name: top\n  version: '1'\noutputs:\n  - name: k\n    script: k.sh\n"
V1 = "package:\n  name: k\n  version: '1'\n"
SCRIPT = "mkdir -p $PREFIX/share\necho a > $PREFIX/share/a\n"
BREAKING = {
    "files": (OUTPUT + "    files:\n      - a  # [win]\n", "key-empty", 7),
    "test": (OUTPUT + "    test:\n      commands:  # [win]\n        - a  # [win]\n", "key-empty", 7),
    "command": (TOP + "test:\n  commands:\n    - {{ 'a' if win else '' }}\n", "key-empty", 6),
    "control character": (TOP + "about:\n  summary: a\bb\n", "recipe-invalid", 5),
    "variable": (TOP + "build:\n  script_env:\n    -\n", "recipe-invalid", 6),
    "entry point": (TOP + "build:\n  entry_points:\n    -\n", "key-empty", 6),
    "test file": (TOP + "test:\n  files:\n    -\n", "key-empty", 6),
    "licence": (TOP + "about:\n  license_file:\n    -\n", "key-empty", 6),
    "requirement": (OUTPUT + "    requirements:\n      run:\n        -\n", "recipe-invalid", 9),
    "script": (OUTPUT.replace(" k.sh", ""), "recipe-invalid", 6),
}
HARMLESS = TOP + "build:\n  run_exports:\n  script:\nrequirements:\n  host:\n  run:\ntest:\n  commands:\nabout:\n"


def on_linux(folder, files, *lines):
    job = "\n".join(["target_platform:\n- linux-64", *lines, ""])
    return write(folder, {".ci_support/linux.yaml": job, **{f"recipe/{name}": text for name, text in files.items()}})


@pytest.mark.parametrize("name", BREAKING)
def test_an_empty_key_that_breaks_the_build(tmp_path, name):
    meta, rule, line = BREAKING[name]
    assert summary(checked(on_linux(tmp_path, {"meta.yaml": meta, "k.sh": SCRIPT}))) == [(rule, "error", line)]


def test_empty_keys_that_do_no_harm(tmp_path):
    assert checked(on_linux(tmp_path, {"meta.yaml": HARMLESS})) == []
    skipped = OUTPUT + "  - name: other\n    build:\n      skip: true\n    files:\n    test:\n"
    assert checked(on_linux(tmp_path, {"meta.yaml": skipped, "k.sh": SCRIPT})) == []


def test_empty_keys_that_empty_the_package(tmp_path):
    meta = OUTPUT + "    files:\n      include:\n        - a  # [win]\n"
    found = checked(on_linux(tmp_path / "v0", {"meta.yaml": meta, "k.sh": SCRIPT}))
    assert summary(found) == [("key-empty", "warning", 8)]
    recipe = V1 + "build:\n  script:\n    - if: win\n      then: echo a\n"
    found = checked(on_linux(tmp_path / "v1", {"recipe.yaml": recipe, "build.sh": SCRIPT}))
    assert summary(found) == [("file-unread", "warning", None)]


def test_an_output_of_a_recipe_yaml_does_not_find_build_sh(tmp_path):
    built = "  - package: {name: k}\n    requirements:\n      build:\n        - ${{ compiler('c') }}\n"
    other = "  - package: {name: other}\n    build: {script: 'true'}\n"
    scripts = {"": True, "    build: {script: {env: {A: b}}}\n": True, "    build:\n      script: build\n": False}
    for number, (script, expected) in enumerate(scripts.items()):
        recipe = "recipe: {name: k, version: '1'}\noutputs:\n" + built + script + other
        files = {"recipe.yaml": recipe, "build.sh": SCRIPT}
        found = checked(on_linux(tmp_path / str(number), files, "c_compiler:\n- gcc"))
        assert any(one.rule == "script-missing" for one in found) == expected


def test_a_selection_that_the_shell_joins_from_several_quotes_is_not_refused(tmp_path):
    for number, (selection, expected) in enumerate([('"not (a or "b[c" or d)"', False), ('"not (a or b"', True)]):
        meta = f"{TOP}test:\n  requires:\n    - pytest\n  commands:\n    - pytest -k {selection} --pyargs k\n"
        found = checked(on_linux(tmp_path / str(number), {"meta.yaml": meta}))
        assert any(one.rule == "skips-invalid" for one in found) == expected


def test_an_empty_section_of_a_recipe_yaml_has_its_line(tmp_path):
    found = checked(on_linux(tmp_path, {"recipe.yaml": V1 + "about:\nbuild:\n  number: 0\n"}))
    assert summary(found) == [("recipe-invalid", "error", 4)]


@pytest.mark.slow
@pytest.mark.parametrize("name", [*(name for name, case in BREAKING.items() if case[1] == "key-empty"), "harmless"])
def test_conda_build_stops_on_just_those(tmp_path, name):
    on_linux(tmp_path, {"meta.yaml": BREAKING.get(name, [HARMLESS])[0], "k.sh": SCRIPT, "build.sh": SCRIPT})
    feedwright("-C", tmp_path, "build", "--engine", "conda-build-stock", expect=7 if name in BREAKING else 0)


PIP = TOP + "build:\n  script: python -m pip install .\nrequirements:\n  host:\n    - pip\n"
NOARCH = TOP + "build:\n  noarch: generic\nrequirements:\n  run:\n    - a  # [win]\n"
# Each has its rule, its files, words of the linter's, and an edit of the first file that mends it.
LINTED = {
    "bound": (
        "python-unfit",
        {"meta.yaml": PIP + "    - python >=3.10\n    - setuptools\n  run:\n    - python >=3.10\n"},
        "without any version constraints",
        (" >=3.10", ""),
    ),
    "backend": ("python-unfit", {"meta.yaml": PIP + "    - python\n"}, "", ("- pip\n", "- pip\n    - hatchling\n")),
    "noarch": ("noarch-varies", {"meta.yaml": NOARCH}, "can't have selectors", ("- a ", "- __win  # [win]\n    - a ")),
    "number": (
        "value-retyped",
        {"meta.yaml": "{% set v = 1.10 %}\n" + TOP.replace("'1'", "{{ v }}")},
        "floating-point",
        ("1.10", '"1.10"'),
    ),
    "truth": (
        "value-retyped",
        {"recipe.yaml": V1 + "requirements:\n  run:\n    - if: is_abi3 == 'true'\n      then: a\n"},
        "",
        (" == 'true'", ""),
    ),
    "two files": (
        "file-unread",
        {"recipe.yaml": V1, "variants.yaml": "a: [b]\n", "conda_build_config.yaml": "c:\n  - d\n"},
        "two recipe configuration files",
        None,
    ),
}
KEYS = ("python:\n- 3.13.* *_cp313", "is_abi3:\n- true")


@pytest.mark.parametrize("name", LINTED)
def test_a_kind_that_the_linter_knows(tmp_path, name):
    rule, files, _, mend = LINTED[name]
    assert [(one.rule, one.severity) for one in checked(on_linux(tmp_path, files, *KEYS))] == [(rule, "warning")]
    if mend:
        assert checked(on_linux(tmp_path, {file: text.replace(*mend) for file, text in files.items()}, *KEYS)) == []


def test_the_batch_file_of_a_meta_yaml_beside_a_recipe_yaml(tmp_path):
    files = {
        ".ci_support/win.yaml": "target_platform:\n- win-64\n",
        "recipe/recipe.yaml": V1,
        "recipe/bld.bat": "dir\n",
    }
    assert [one.fix for one in checked(write(tmp_path, files))] == ["call it build.bat"]
    (tmp_path / "recipe/bld.bat").rename(tmp_path / "recipe/build.bat")
    assert checked(tmp_path) == []


LINT = """import json, sys
from conda_smithy.lint_recipe import main
print(json.dumps([main(f"{one}/recipe", return_hints=True, feedstock_dir=one) for one in sys.argv[1:]]))
"""


@pytest.mark.slow
def test_the_linter_says_so_too(tmp_path):
    cases = [(files, words) for _, files, words, _ in LINTED.values() if words]
    folders = [on_linux(tmp_path / str(index), files, *KEYS) for index, (files, _) in enumerate(cases)]
    for folder, (files, _) in zip(folders, cases, strict=True):
        tool = "rattler-build" if "recipe.yaml" in files else "conda-build"
        write(folder, {"conda-forge.yml": f"conda_build_tool: {tool}\n"})
    said = json.loads(subprocess.check_output([SMITHY.program("python"), "-c", LINT, *folders]).splitlines()[-1])
    assert [words in str(lints) for lints, (_, words) in zip(said, cases, strict=True)] == [True] * len(cases)
