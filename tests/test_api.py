import re
import subprocess
import sys

from support import ROOT

import feedwright
from feedwright.cli.main import VERBS


def test_each_public_name_is_what_it_says():
    assert [getattr(feedwright, name).__name__ for name in feedwright.__all__] == feedwright.__all__
    assert len(feedwright.Project.open(ROOT).jobs(["linux-64-*"])) == 6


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
                assert anchor in [heading.replace(" ", "-") for heading in headings], f"{page.name}: #{anchor}"
