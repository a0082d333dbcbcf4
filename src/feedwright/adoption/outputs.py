"""The outputs of a meta.yaml, and the lists that they share."""

import re
from dataclasses import dataclass, field
from typing import Any

from feedwright.adoption import code
from feedwright.adoption.template import Node, Template
from feedwright.adoption.values import Piece, spread
from feedwright.errors import InputError, Place
from feedwright.model import conditions as c
from feedwright.model.flat import ALLOWLISTS, LISTS

_NOT_OPTIONS = ("number", "string", "skip", "script", *LISTS["build"], *ALLOWLISTS.values())


@dataclass
class Draft:
    names: list[Piece]
    nodes: list[Node]
    """Its entry under `outputs`; for the core, the top level too."""
    lists: dict[tuple[str, str], list[Piece]] = field(default_factory=dict)
    shared: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    """For each list, the variables that hold the rest of it."""

    def values(self, *path: str) -> list[Piece]:
        return [value for node in self.nodes for value in node.values(*path)]

    @property
    def name(self) -> str:
        """One of its names."""
        return "".join(str(part.value) for part in [*spread(self.names[0].value, c.ALWAYS, 0)][:1])

    @property
    def skipped(self) -> c.Condition:
        return c.any_of(*(one.condition for one in self.values("build", "skip") if one.value.lower() == "true"))

    @property
    def options(self) -> dict[str, str]:
        """Those with one value for every job. The proof names any others."""
        entries = (entry for node in self.nodes for build in node.under("build") for entry in build.entries())
        keys = (key for key, node in entries if node.items() == [node])  # a list of one is not a value
        found = {key: self.values("build", key) for key in keys if key not in _NOT_OPTIONS}
        return {key: one[0].value for key, one in found.items() if len(one) == 1 and one[0].condition == c.ALWAYS}


def read_outputs(template: Template) -> list[Draft]:
    """The top level comes first."""
    drafts = [Draft(template.root.values("package", "name"), [template.root])]
    if not drafts[0].names:
        raise InputError("a model needs the top level to have a package name", Place(str(template.path)))
    waiting: list[Piece] = []
    for node in template.root.under("outputs"):
        names, keys = node.values("name"), {key for key, _ in node.entries()}
        if keys == {"name"} and names[0].condition != c.ALWAYS:  # the entry after it holds the body for both
            waiting += names
        elif [name.value for name in names] == [drafts[0].name]:
            drafts[0].nodes.append(node)
        elif names:
            drafts.append(Draft([*waiting, *names], [node]))
            waiting = []
    drafts += [Draft([name], []) for name in waiting]
    for draft in drafts:
        draft.lists = {(section, name): draft.values(section, name) for section in LISTS for name in LISTS[section]}
        for old, new in ALLOWLISTS.items():
            draft.lists["build", old] = draft.values("build", new) or draft.lists["build", old]
        draft.lists["requirements", "run"] += draft.values("requirements")
        draft.lists["build", "run_exports"] += draft.values("build", "run_exports", "weak") + draft.values(
            "run_exports"
        )
        if not any(node.under("test") for node in draft.nodes):  # conda-build hands these down from the top level
            draft.lists |= {("test", n): [*drafts[0].lists["test", n]] for n in ("requires", "files", "source_files")}
    return drafts


def take_anchor(core: Draft) -> str:
    """Returns the Python that the core is built under, if `anchor_python` says just what the core's lists do."""
    paths = [("requirements", "build"), ("requirements", "host")]
    stated = {" ".join(one.value.split()) for path in paths for one in core.lists[path]}
    anchors = [found[1] for value in stated if (found := re.fullmatch(r"python (3\.\d+)", value))]
    ignores = [("build", "ignore_run_exports"), ("build", "ignore_run_exports_from")]
    implied = {("python *", c.ALWAYS), ("numpy *", c.ALWAYS)}
    crossing = {one[:2] for one in core.lists[paths[0]] if one.value.startswith("cross-python")}
    wanted: dict[tuple[str, str], set[Any]] = {ignores[0]: implied, ignores[1]: {*implied, *crossing}}
    if len(anchors) != 1 or "numpy *" not in stated or stated & {"python", "numpy"}:
        return ""
    if not all(wanted[path] <= {one[:2] for one in core.lists[path]} for path in ignores):
        return ""
    bare = {f"python {anchors[0]}": "python", "numpy *": "numpy"}
    for path in paths:
        core.lists[path] = [
            one._replace(value=bare.get(" ".join(one.value.split()), one.value)) for one in core.lists[path]
        ]
    for path in ignores:
        core.lists[path] = [one for one in core.lists[path] if one[:2] not in wanted[path]]
    return anchors[0]


def share_lists(drafts: list[Draft]) -> dict[str, list[Piece]]:
    """Moves what several outputs list alike into variables. The order of commands matters, so they stay."""
    variables: dict[str, list[Piece]] = {}
    for path in (path for path in drafts[0].lists if path[1] != "commands"):
        having: dict[tuple[str, c.Condition], dict[int, Piece]] = {}
        for index, draft in enumerate(drafts):
            for one in draft.lists[path]:
                having.setdefault((one.value, one.condition), {}).setdefault(index, one)
        groups: dict[tuple[int, ...], list[Piece]] = {}
        for owners in having.values():
            groups.setdefault(tuple(owners), []).append(next(iter(owners.values())))
        for indexes, pieces in groups.items():
            if len(indexes) > 1 and len(pieces) > 1:
                name = f"shared_{path[1]}"
                name += f"_{len(variables)}" * (name in variables)
                variables[name], moved = pieces, {one[:2] for one in pieces}
                for draft in (drafts[index] for index in indexes):
                    draft.lists[path] = [one for one in draft.lists[path] if one[:2] not in moved]
                    draft.shared.setdefault(path, []).append(name)
    return variables


def items(pieces: list[Piece], template: Template) -> list[code.Item]:
    return [code.Item(code.text(one.value), one.condition, template.why(one.line)) for one in pieces]
