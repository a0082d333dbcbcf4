"""Real feedstocks are adopted, and what their models generate builds the packages that the originals do."""

import shutil

import pytest
from adopt.adopting import adopted, write_from_model_alone
from building import build
from feedstocks.real_feedstocks import FEEDSTOCKS, QUICKEST, described

from feedwright import Project, generate

pytestmark = pytest.mark.slow


def packages(project, source):
    outputs = build(project, "--source", source, "--python", "3.12")["outputs"]
    assert {one["tests"] for one in outputs} == {"passed"}
    return described(project / "output" / one["file"] for one in outputs)


def adopted_copy(original):
    root = shutil.copytree(original, original.with_name("adopted"))
    adopted(root)
    write_from_model_alone(root)
    return root


@pytest.mark.parametrize("name", ["python-xxhash", "ujson", "cvxopt"])
def test_an_adopted_feedstock_gives_the_same_packages(tmp_path, name):
    original, source = next(one for one in FEEDSTOCKS if one.name == name).make(tmp_path)
    assert packages(adopted_copy(original), source) == packages(original, source)


def test_a_feedstock_converted_to_recipe_yaml_gives_the_same_package(tmp_path):
    original, source = QUICKEST.make(tmp_path)
    converted = adopted_copy(original)
    generate(Project.open(converted), format="v1")
    assert Project.open(converted).format == "v1"
    [new], [old] = (packages(one, source).values() for one in (converted, original))  # each tool has its own hash
    # conda-build drops a bare name beside a pinned one, and pins `python` as python_abi does already.
    assert set(new.pop("depends")) ^ set(old.pop("depends")) == {"python", "xxhash", "python >=3.12,<3.13.0a0"}
    assert new == old
