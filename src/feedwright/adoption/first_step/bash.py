"""The hand-over in a hand-written bash script."""

import re
from collections.abc import Iterator
from pathlib import Path

from feedwright.adoption.first_step.script_edit import REASON, ScriptEdit, Setting, call_in, is_cache_edit
from feedwright.emit.common import HELPER
from feedwright.scripts.bash_syntax import Node, parse
from feedwright.system.files import read_text

_BRANCHES = ("if_statement", "elif_clause", "else_clause")


def with_handover(file: Path, setting: Setting) -> str:
    """Returns the script without its edits of the cache, and with each compile going through the helper."""
    script, root = ScriptEdit(file, r"\s*#(?!!)"), parse(read_text(file))
    if broken := next((node for node in root.walk() if node.kind == "ERROR"), None):
        raise script.refusal(broken.line, "this is not bash that feedwright can read")
    calls = {node: call for node in root.walk() if node.kind == "command" and (call := call_in(node.text))}
    if not calls:
        raise script.refusal(1, "no line compiles with `python setup.py build` or `python -m pip`")
    written = read_text(file).split("\n")
    for node in _cache_edits(root, script):
        first, last = node.line, node.line + node.text.count("\n")
        before, _, after = "\n".join(written[first - 1 : last]).partition(node.text)
        if not before.strip() and after.strip()[:1] in ("", "#"):  # one that shares its line stays, and is refused
            script.remove(first, last)
    script.require_no_cache_use()
    for node, call in calls.items():
        script.route(node.line, call, f'"${{handover[@]}}" {call.stage or "$handover_stage"}')

    targets = ",".join(setting.python_targets)
    lines = [f"# {line.format(core=setting.core)}" for line in REASON]
    lines.append(f'handover=("${{RECIPE_DIR}}/{HELPER}" --backend {setting.backend}{script.folder_option()}')
    lines.append(f"    --python-target={{{targets}}})")
    if any(call.stage is None for call in calls.values()):
        test = f'[[ "${{PKG_NAME}}" == "{setting.core}" ]]'
        lines.append(f"if {test}; then handover_stage=core; else handover_stage=python; fi")
    if any(node.kind == "pipeline" and not calls.keys().isdisjoint(node.walk()) for node in root.walk()):
        is_on = any(re.fullmatch(r"set .*-\w*o pipefail", node.text) for node in root.parts)
        lines += [] if is_on else ["set -o pipefail  # or a filter on the build's output would hide its failure"]
    script.insert_above(next(node.line for node in root.parts if not calls.keys().isdisjoint(node.walk())), lines)
    return str(script)


def _cache_edits(node: Node, script: ScriptEdit) -> Iterator[Node]:
    """Yields the largest statements that do nothing but edit the cache."""
    if node.kind in _BRANCHES and all(_only_edits_cache(one) for one in _body(node) if one.kind not in _BRANCHES[1:]):
        raise script.refusal(node.line, "a branch would be left empty")
    for part in node.parts:
        if part.kind not in _BRANCHES[1:] and _only_edits_cache(part):
            yield part
        elif part.kind in (*_BRANCHES, "case_statement", "case_item"):
            yield from _cache_edits(part, script)


def _body(branch: Node) -> list[Node]:
    """Returns what follows its test, with any `elif` and `else`."""
    return branch.parts if branch.kind == "else_clause" else branch.between("then")


def _only_edits_cache(node: Node) -> bool:
    if node.kind in _BRANCHES:
        return all(map(_only_edits_cache, _body(node)))
    return node.kind in ("command", "redirected_statement") and is_cache_edit(node.text.replace("\\\n", " "))
