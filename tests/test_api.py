import inspect
import re
import subprocess
import sys
import typing

from support import ROOT

import feedwright
from feedwright import errors
from feedwright.cli.main import VERBS

PUBLIC = {name: getattr(feedwright, name) for name in feedwright.__all__}


def types_in(hint):
    for part in hint if isinstance(hint, list) else typing.get_args(hint):
        yield from types_in(part)
    if isinstance(hint, type) and hint.__module__.startswith("feedwright."):
        yield hint


def test_each_public_name_is_the_thing_itself():
    for value in PUBLIC.values():
        assert value is feedwright.Reporter or value is getattr(sys.modules[value.__module__], value.__name__)
    assert dir(feedwright) == sorted(PUBLIC)
    assert not hasattr(feedwright, "ast")
    assert len(feedwright.Project.open(ROOT).jobs(["linux-64-*"])) == 6


def test_every_type_that_a_public_function_takes_returns_or_raises_is_public():
    project = feedwright.Project
    functions = [*filter(inspect.isfunction, PUBLIC.values()), project.jobs, project.resolve]
    hints = (typing.get_type_hints(function, localns={"RepoDataRecord": object}) for function in functions)
    used = {found for one in hints for hint in one.values() for found in types_in(hint)}
    raised = {value for value in vars(errors).values() if isinstance(value, type) and issubclass(value, Exception)}
    assert len(used) > 15
    assert [one for one in used | raised if PUBLIC.get(one.__name__) is not one] == []


def test_the_docs_give_every_public_name():
    reference = (ROOT / "docs/commands.md").read_text()
    assert [name for name in PUBLIC if not re.search(rf"`{name}[`(]", reference)] == []


def test_importing_the_package_imports_none_of_its_modules():
    code = "import sys, feedwright; print(*(name for name in sys.modules if name.startswith('feedwright.')))"
    assert not subprocess.check_output([sys.executable, "-c", code]).strip()


def test_help_imports_nothing_heavy():
    code = "import sys, feedwright.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"rattler", "networkx", "rich", "jinja2", "ruamel.yaml"}.isdisjoint(loaded)


def test_the_docs_name_every_verb_and_link_to_what_exists():
    reference = (ROOT / "docs/commands.md").read_text()
    assert [verb for verb in VERBS if f"`{verb}" not in reference] == []
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w-]", "", one.replace(" ", "-")) for one in headings], (page.name, anchor)
