"""A model that does not load shows all of its faults at once, and none that only follows from another."""

import pytest
from checks.check_support import checked, copy_model, plant, small_model, summary
from support import feedwright, write

INVALID = "recipe-invalid"


def test_each_fault_of_the_pytorch_model_is_shown_with_the_findings_behind_them(tmp_path):
    model = copy_model(tmp_path) / "recipe/model.py"
    lines = [
        plant(model, 'when(linux, "make")', 'when(linx, "make")'),
        plant(model, 'when(unix, "onednn"', 'when(unix and cuda, "onednn"'),
        plant(model, 'steps=Step("link_core")', 'steps=Stp("link_core")'),
        plant(model, 'Expect("USE_CUDNN", 1))', 'Expect("USE CUDNN", 1))'),
    ]
    spec = plant(model, '"optree >=0.13.0"', '"optree >=2,<1"')
    found = checked(tmp_path, "linux-64*")
    assert [line for rule, _, line in summary(found) if rule == INVALID] == lines
    (behind,) = (one for one in found if one.rule != INVALID)
    assert (behind.rule, behind.place.line <= spec) == ("requirement-invalid", True)
    assert "did you mean linux?" in feedwright("-C", tmp_path, "check", "linux-64*", expect=2).stdout


@pytest.mark.parametrize(
    ("before", "fields", "said"),
    [
        ("new = sinse('2')", "run=[when(new, 'a'), when(~new, 'b'), nope]", ["sinse", "nope"]),
        ("from feedwright.model import Evn, Stp", "steps=[Evn('A', 1), Stp('a')]", ["Evn", "Stp"]),
        ("from absent import *", "run=[shared], host=[1 / 0]", ["absent", "division"]),
        ("x = = 1", "run=[x], host=[nope]", ["invalid syntax", "nope"]),
        ("x = [", "run=[x]", ["never closed"]),
        ("run = Pytest(files=nope)", "test=Test(commands=[run])", ["nope"]),
        ("", "run=[3, pin('b'), pin('c', exact=True)], host=[None]", ["hold 3", "pin('b')", "pin('c')", "hold None"]),
        ("", "run=[3, nope]", ["hold 3", "nope"]),
        ("raise SystemExit(1)", "run=[nope]", ["SystemExit"]),
        ("try:\n    x = [{}['a']]\nexcept KeyError:\n    x = []", "run=[x, nope]", ["nope"]),
    ],
)
def test_only_causes_are_shown(tmp_path, before, fields, said):
    found = checked(small_model(tmp_path, fields, before))
    assert {one.rule for one in found} == {INVALID}
    messages = [each.message for one in found for each in (one, *one.also)]
    assert len(messages) == len(said), messages
    assert all(any(word in message for message in messages) for word in said), messages


def test_faults_in_a_sibling_module_hide_none_in_the_model(tmp_path):
    lists = "from feedwright.model import *\nhost = [when(linx, 'a')]\nrun = absent()\n"
    small_model(tmp_path, "host=host, run=run, build=[nope]", "from lists import host, run")
    found = checked(write(tmp_path, {"recipe/lists.py": lists}))
    places = [(one.place.file.rpartition("/")[2], one.place.line) for one in found]
    assert places == [("lists.py", 2), ("lists.py", 3), ("model.py", 4)]


def test_a_broken_document_hides_nothing_in_its_recipe_file(tmp_path):
    model = "from feedwright.model import *\nrecipe = Document('meta.yaml', [one, other])\n"
    meta = "package:\n  name: a\n  version: 1\nrequirements:\n  run:\n    - b >=2,<1\n"
    found = checked(write(tmp_path, {"recipe/model.py": model, "recipe/meta.yaml": meta}))
    assert summary(found) == [("requirement-invalid", "error", 6), (INVALID, "error", 2), (INVALID, "error", 2)]
