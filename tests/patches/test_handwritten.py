"""The verbs on a hand-written recipe, in both folder layouts."""

import json

import pytest
from patch_support import SERIES, SOURCE, changes_since, commit, edit_of, numbered, plant, snapshot
from support import feedwright, write

META = """\
{% set version = "1.0" %}
package:
  name: toy
  version: {{ version }}

source:
  path: ../../source
  patches:
    - UPpatches/0001-one.patch
    # only Windows needs it
    - UPpatches/0002-windows.patch    # [win]
    - UPpatches/0003-three.patch
    - UPpatches_submodules/lib/0001-sub.patch
"""


@pytest.mark.parametrize(
    ("folder", "up", "ending"), [("recipe/", "", "\r\n"), ("", "../", "\n")], ids=["feedstock", "root"]
)
def test_every_verb(folder, up, ending, tmp_path):
    def meta(text):
        return text.replace("UP", up).replace("\n", ending).encode()

    def run(*args):
        return feedwright("-C", project, "patches", *args).stdout

    plant(tmp_path / "source", SOURCE)
    files = {f".ci_support/{name}_64_.yaml": f"target_platform:\n- {name}-64\n" for name in ("linux", "win")}
    files |= {"recipe/meta.yaml": meta(META), **{folder + name: data for name, data in SERIES.items()}}
    project = write(tmp_path / "my projéct", files)
    before = snapshot(project)
    listed = json.loads(run("list", "--json"))
    assert [patch["condition"] for patch in listed["patches"]] == ["", "win", "", ""]
    assert not listed["findings"]
    assert run("check").count("clean") == 4

    commit(project / run("edit").strip(), "New", {"sub/__init__.py": "x = 1\n"})
    run("export")
    assert changes_since(before, project) == sorted([f"{folder}patches/0004-New.patch", "recipe/meta.yaml"])
    expected = META.replace("three.patch\n", "three.patch\n    - UPpatches/0004-New.patch\n")
    assert (project / "recipe/meta.yaml").read_bytes() == meta(expected)

    new = plant(tmp_path / "new", SOURCE | {"a.c": numbered(at2="two")})
    run("rebase", "--source", new)
    run("import", write(tmp_path, {"more.patch": edit_of("a.c", 9, "nine")}) / "more.patch")
    assert (project / "recipe/meta.yaml").read_bytes() == meta(
        META[: META.index("    - UP")] + "    # only Windows needs it\n"
        "    - UPpatches/0001-windows.patch    # [win]\n    - UPpatches/0002-three.patch\n"
        "    - UPpatches/0003-New.patch\n    - UPpatches/0004-more.patch\n"
        "    - UPpatches_submodules/lib/0001-sub.patch\n"
    )
    run("apply", "linux*", "--source", new)
    assert (new / "a.c").read_bytes() == numbered(at2="two", at9="nine", at15="fifteen")
    assert (new / "b.c").read_bytes() == numbered()
    assert (new / "sub/__init__.py").exists()
