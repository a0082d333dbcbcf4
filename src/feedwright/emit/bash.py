"""Writes build.sh."""

import re
import shlex
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any

from feedwright.emit import SCRIPT_VARIABLES, backends
from feedwright.emit.common import HELPER, NOTICE, Branch, Inputs, Reasons, indent, nest, script_actions
from feedwright.errors import ModelError
from feedwright.model import conditions as c
from feedwright.model import text as t
from feedwright.model.flat import Action, FlatOutput, FlatRecipe, keys_of
from feedwright.model.items import Entry, restricted
from feedwright.model.script import Conflict, Env, Expect, Flags, OnActivate, Step


def as_test(condition: c.Condition) -> str:
    return f"[[ {c.spell(condition, _atom, ('&&', '||', '!'))} ]]"


def _atom(atom: c.Condition, negated: bool) -> str:
    equals, differs = ("!=", "==") if negated else ("==", "!=")
    match atom:
        case c.Constant(value):
            return "-n 1" if value != negated else "-z 1"
        case c.Platform(name):
            tests = [f'"${{target_platform}}" {equals} {pattern}' for pattern in c.PLATFORMS[name]]
            return tests[0] if len(tests) == 1 else f"({(' && ' if negated else ' || ').join(tests)})"
        case c.Equals(key, "True"):
            return f'"${{{key}}}" {equals} [Tt]rue'
        case c.Equals(key, value):
            return f'"${{{key}}}" {equals} "{value}"'
        case c.Cross():
            return f'"${{build_platform}}" {differs} "${{target_platform}}"'
        case c.Python(comparison, digits):
            return f'"${{CONDA_PY}}" {equals if comparison == "==" else "-lt" if negated else "-ge"} {digits}'
    raise AssertionError(atom)


def quoted(text: str, entry: Entry[Any]) -> str:
    """Returns the text as one word, in which literal text stays text and references expand."""

    def spelled(piece: str | t.Reference) -> str:
        match piece:
            case str():
                return re.sub(r'([\\"$`])', r"\\\1", piece)
            case t.Variable(name) | t.KeyValue(name, False):
                return f"${{{name}}}"
            case t.KeyValue(name, True):
                return f"${{{name}//./}}"
            case t.Known(name):
                return f"${{{SCRIPT_VARIABLES[name]}}}"
            case t.Bash(code):
                return code
        raise ModelError("a requirement or a choice cannot be used here", entry.place)

    return f'"{"".join(map(spelled, t.pieces(text)))}"'


def _statements(entry: Entry[Action], inputs: Inputs) -> Iterator[str]:
    match part := entry.value:
        case Env(name, str(value)) if any(
            isinstance(piece, t.Bash) and "$(" in piece.code for piece in t.pieces(value)
        ):
            yield from (f"{name}={quoted(value, entry)}", f"export {name}")  # `export` would hide a failure
        case Env(name, str(value)):
            yield f"export {name}={quoted(value, entry)}"
        case Expect(name, str(value)):
            yield f"expected+=({backends.expect_option(part)} {quoted(f'{name}={value}', entry)})"
        case OnActivate(name, str(value)):
            yield f"on_activate {name} {quoted(value, entry)}"
        case Flags(name):
            for action, pattern, text in part.edits:
                yield f"edit_flags {name} {action} {quoted(pattern, entry)}{f' {quoted(text, entry)}' if text else ''}"
            if part.add:
                yield f"export {name}={quoted(f'{t.Variable(name)} {part.add}', entry)}"
        case Conflict(message):
            yield from (f"echo {quoted(f'error: {message}', entry)} >&2", "exit 1")
        case Step(name):
            text = re.sub(r"\A#!.*\n", "", inputs.step_text(entry.holding(part), ".sh")).strip("\n")
            yield f"# steps/{name}.sh"
            # Indenting would change a here-document, or a string that spans lines, so those stay one piece.
            code = [line for line in text.split("\n") if not line.lstrip().startswith("#")]
            spans = "<<" in text or any(
                line.count('"') % 2 or line.count("'") % 2 or re.search(r"\S\\$", line) for line in code
            )
            yield from [text] if spans else text.split("\n")
            yield from [""] if any(map(str.strip, code)) else [":"]


def _block(nodes: Sequence[Entry[Action] | Branch[Action]], inputs: Inputs, reasons: Reasons) -> list[str]:
    lines: list[str] = []
    for node in nodes:
        said = reasons.before(list(node.entries()) if isinstance(node, Branch) else [node])
        if said and lines and lines[-1]:
            lines.append("")
        lines += filter(None, said)
        if isinstance(node, Entry):
            lines += _statements(node, inputs)
            continue
        keyword = "if"
        while True:
            lines.append(f"{keyword} {as_test(node.condition)}; then")
            lines += indent(_block(node.then, inputs, reasons) or [":"])
            if len(node.otherwise) != 1 or not isinstance(node.otherwise[0], Branch):
                break
            node, keyword = node.otherwise[0], "elif"
        if node.otherwise:
            lines += ["else", *indent(_block(node.otherwise, inputs, reasons) or [":"])]
        lines.append("fi")
    return lines[:-1] if lines[-1:] == [""] else lines


def _compile(flat: FlatRecipe, output: FlatOutput) -> list[str]:
    if flat.backend is None or output.role == "plain":
        return []
    expected = ' "${expected[@]}"' if output.role == "core" and flat.expect else ""
    helper = shlex.join(backends.helper_arguments(flat.backend, output))
    entry = Entry(flat.backend, place=flat.backend.place)
    words = (
        shlex.quote(word) if all(isinstance(piece, str) for piece in t.pieces(word)) else quoted(word, entry)
        for word in backends.backend_arguments(flat.backend, output)
    )
    lines = [
        f'"${{PYTHON}}" "${{RECIPE_DIR}}/{HELPER}" {helper}{expected} \\',
        " ".join(["  --", *words]),
    ]
    if output.role == "core":
        lines += [f'CORE_TREE="$(cd {backends.core_tree(flat.backend)} && pwd)"']
    elif output.steps:
        site = """"$("${PYTHON}" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')\""""
        lines += [
            "# rattler-build names the wrong folder for a free-threaded Python.",
            f'[[ -d "${{SP_DIR}}" ]] || SP_DIR={site}',
        ]
    return [*lines, ""]


def render(flat: FlatRecipe, inputs: Inputs) -> str:
    def block(entries: list[Entry[Action]]) -> list[str]:
        return _block(nest(restricted(entries, c.on_windows(False))), inputs, Reasons())

    actions = script_actions(flat, windows=False)
    head = [
        "#!/bin/bash",
        f"# {NOTICE}",
        "# shellcheck disable=SC2154,SC2034  # conda-build sets the variant keys; "
        "steps need not use all that is set for them",
        "set -eo pipefail",
    ]
    keys = [f': "${{{key}}}"' for key in keys_of(actions)]
    used = ["# conda-build sees a variant key as used only where it is the first variable on a line.", *keys]
    needed = {
        "edit_flags": any(isinstance(entry.value, Flags) and entry.value.edits for entry in actions),
        "on_activate": any(isinstance(entry.value, OnActivate) for entry in actions),
    }
    functions = [(files(__package__) / f"{name}.sh").read_text("utf-8").splitlines() for name in needed if needed[name]]
    cases = []
    for output in (output for output in flat.outputs if output.has_script):
        body = [*_compile(flat, output), *block(output.steps), ";;"]
        cases += [f"{'|'.join(name.value for name in output.names)})", *indent(body)]
    cases += ["*)", *indent(['echo "error: the model has no script for ${PKG_NAME}" >&2', "exit 1", ";;"])]
    blocks = [
        head,
        used if keys else [],
        *functions,
        block(flat.setup),
        ["expected=()", *block(flat.expect)] if flat.expect else [],
        ['case "${PKG_NAME}" in', *indent(cases), "esac"],
    ]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines) + "\n"
