"""Feedstocks that others wrote build untouched, and give what the stock tool gives."""

import pytest
from building import build
from feedstocks.real_feedstocks import FEEDSTOCKS, PYTHONS, QUICKEST, build_with_stock_tool, described


def built_and_tested(feedstock, project, source):
    """The files of the packages that feedwright makes."""
    before = {path: path.read_bytes() for path in project.glob("recipe/**/*") if path.is_file()}
    outputs = build(project, "--source", source)["outputs"]
    assert [one["tests"] for one in outputs] == ["passed"] * feedstock.packages
    assert {one["python"] for one in outputs} - {""} == set(PYTHONS)
    assert {path: path.read_bytes() for path in project.glob("recipe/**/*") if path.is_file()} == before
    return [project / "output" / one["file"] for one in outputs]


def test_the_quickest_feedstock_gives_its_published_package(tmp_path):
    ours = described(built_and_tested(QUICKEST, *QUICKEST.make(tmp_path)))
    [(key, published)] = described([QUICKEST.published()]).items()
    assert ours[key] == published


@pytest.mark.slow
@pytest.mark.parametrize("feedstock", FEEDSTOCKS, ids=lambda feedstock: feedstock.name)
def test_a_feedstock_gives_what_the_stock_tool_gives(tmp_path, feedstock):
    project, source = feedstock.make(tmp_path)
    ours = described(built_and_tested(feedstock, project, source))
    assert ours == described(build_with_stock_tool(feedstock, project, source, tmp_path / "stock"))
