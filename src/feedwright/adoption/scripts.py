"""A recipe's build scripts as the model's set-up and each output's steps."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from feedwright.adoption import code, handover
from feedwright.adoption.statements import SOURCES_BUILD, Part, Statements
from feedwright.errors import InputError, Place
from feedwright.model import conditions as c
from feedwright.model.names import unix, win
from feedwright.scripts.bash_syntax import Node, parse
from feedwright.system.files import read_text

_COMPILES = re.compile(r"setup\.py|\bpip\b|^(cmake|ninja|make)\b")
_CALLS_BLD = re.compile(r"""(?im)^\s*call "?%RECIPE_DIR%"?[\\/]bld\.bat"?\s*$""")


@dataclass
class Scripts:
    setup: list[code.Item] = field(default_factory=list)
    steps: dict[str, list[code.Item]] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    """The text of each file in steps/."""
    backend: str = ""
    replaced: list[range] = field(default_factory=list)
    """The lines of build.sh that the hand-over takes the place of."""
    no_handover: str = ""
    windows: bool = False


def read_scripts(recipe_dir: Path, named: Mapping[str, list[str]], backend: str | None) -> Scripts:
    """`named` has the script files of each output, the core first. `backend` is what a hand-over would drive."""
    by_shell = {
        suffix: {output: name for output, files in named.items() for name in files if _is(recipe_dir / name, suffix)}
        for suffix in (".sh", ".bat")
    }
    scripts = Scripts(steps={output: [] for output in named}, windows=bool(by_shell[".bat"]))
    if by_shell[".sh"]:
        _read_bash(scripts, recipe_dir, by_shell[".sh"], backend)
    # Nothing here can run cmd, so a batch file is kept whole.
    shared = set(by_shell[".bat"].values()) == {"bld.bat"}
    for output, name in list(by_shell[".bat"].items())[: 1 if shared else None]:
        text = _CALLS_BLD.sub(lambda _: read_text(recipe_dir / "bld.bat"), read_text(recipe_dir / name))
        step = _step(scripts, "windows" if shared else f"{output}_windows", text, ".bat")
        (scripts.setup if shared else scripts.steps[output]).append(code.Item(step, win))
    return scripts


def _is(path: Path, suffix: str) -> bool:
    return path.suffix == suffix and path.is_file()


def _parsed(path: Path) -> Node:
    """A script that cannot be taken apart safely is one statement."""
    root = parse(read_text(path))
    if any(node.kind == "ERROR" for node in root.walk()) or any(child.kind == "&" for child in root.children):
        return root._replace(children=(root._replace(kind="command", children=()),))
    return root


def _read_bash(scripts: Scripts, recipe_dir: Path, names: Mapping[str, str], backend: str | None) -> None:
    roots = {name: _parsed(recipe_dir / name) for name in names.values()}
    trees, start = list(roots.values()), 0
    if len(roots) == 1:
        nodes = trees[0].parts
        start = next((index for index, node in enumerate(nodes) if _compiles(node)), max(len(nodes) - 1, 0))
    setup = Statements(trees, None).read(trees[0].parts[:start])
    own = {output: Statements(trees, output).read(roots[name].parts[start:]) for output, name in names.items()}
    for part in (part for parts in own.values() for part in parts if SOURCES_BUILD.search(part.node.text)):
        hint = "source it from the top level of the script, or under a test of the variant"
        raise InputError(
            f"cannot follow this use of build.sh: {part.node.text[:60]}", Place(str(recipe_dir)), hint=hint
        )
    found: handover.HandOver | str = "it is not one script for a libtorch and a pytorch output"
    if backend and len(roots) == 1 and list(own) == ["libtorch", "pytorch"]:
        found = handover.recognise(setup, own["libtorch"], own["pytorch"], backend == "ScikitBuildCore")
    if isinstance(found, str):
        scripts.no_handover = found if backend else "it was not asked for"
    else:
        setup, own["libtorch"], own["pytorch"] = found.scripts
        scripts.backend, scripts.replaced = found.backend, handover.lines_of(found.replaced)
    scripts.setup += _items(scripts, setup, "")
    for output, parts in own.items():
        scripts.steps[output] += _items(scripts, parts, output)


def _compiles(node: Node) -> bool:
    commands = (inner.text for inner in node.walk() if inner.kind == "command")
    return node.kind != "function_definition" and any(
        _COMPILES.search(text) and not re.match(r"(sed|echo|rm|cp|mv|cat|grep)\b", text) for text in commands
    )


def _items(scripts: Scripts, parts: list[Part], output: str) -> list[code.Item]:
    items = []
    for (path, modelled), group in groupby(parts, key=lambda part: (part.path, bool(part.modelled))):
        around = (unix, *path) if scripts.windows else path
        if modelled:
            items += [code.Item(part.modelled or "", c.ALWAYS, part.why, around) for part in group]
        else:
            nodes = [part.node for part in group]
            step = _step(scripts, output or _title(nodes), "\n".join(map(_written, nodes)), ".sh")
            items.append(code.Item(step, around=around))
    return items


def _written(node: Node) -> str:
    first, *rest = node.text.split("\n")
    quotes = any("\n" in inner.text for inner in node.walk() if inner.kind in ("string", "raw_string", "heredoc_body"))
    if (
        rest
        and not quotes
        and "<<" not in node.text
        and node.kind in ("if_statement", "case_statement", "for_statement")
    ):
        rest = textwrap.dedent("\n".join(rest)).split("\n")
    comment = [f"# {row}" for row in textwrap.wrap(node.why, 110, break_long_words=False, break_on_hyphens=False)]
    return "\n".join([*comment, first, *rest])


def _title(nodes: list[Node]) -> str:
    """Names a step after its first command that does something, and what that works on."""
    texts = [inner.text for node in nodes for inner in node.walk() if inner.kind in ("command", "variable_assignment")]
    busy = next((text for text in texts if not re.match(r"(echo|set|exit)\b", text)), "announce")
    words = re.findall(r"[A-Za-z_]{2,}", re.sub(r"=.*|\.\w+$", "", busy, flags=re.DOTALL)) or ["step"]
    return "_".join(dict.fromkeys(word.lower() for word in (words[0], words[-1])))


def _step(scripts: Scripts, title: str, text: str, suffix: str) -> code.Code:
    text, title = text.rstrip("\n") + "\n", re.sub(r"\W", "_", title)
    names = (f"{title}{f'_{number}' * (number > 1)}{suffix}" for number in range(1, len(scripts.files) + 2))
    same = (name for name, known in scripts.files.items() if known == text and name.endswith(suffix))
    name = next(same, None) or next(name for name in names if name not in scripts.files)
    scripts.files[name] = text
    return code.call("Step", code.quoted(name.removesuffix(suffix)))
