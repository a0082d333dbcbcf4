"""The values of bash's words, as far as they can be known."""

import glob
import re
from fnmatch import fnmatchcase

from feedwright.scripts.bash_syntax import Node
from feedwright.scripts.shell import Shell, Value, joined, literal

_ACTIVE = re.compile(r"[$`\\'(]")
_SPECIAL = re.compile(r"""[$\\"']""")
_UNAME = {"linux": "Linux", "osx": "Darwin"}


def expand(shell: Shell, node: Node, as_glob: bool = False) -> Value:
    """With `as_glob`, quoted text is escaped, so that the result can serve as a pattern."""
    if not (as_glob or _ACTIVE.search(node.text)):
        return literal(node.text.replace('"', ""))
    match node.kind:
        case "concatenation" | "command_name":
            return joined(expand(shell, child, as_glob) for child in node.children)
        case "string" | "raw_string":
            value = _quoted(shell, node) if node.kind == "string" else literal(node.text[1:-1])
            return literal(glob.escape(value.literal)) if as_glob and value.literal else value
        case "simple_expansion":
            return shell.read(node.text[1:], node.line)
        case "expansion":
            return _parameter(shell, node)
        case "command_substitution":
            return _substitution(shell, node)
        case "array":
            return joined((expand(shell, part) for part in node.parts), " ")
        case "word" | "number" | "extglob_pattern" | "regex" | "variable_name" if not re.search(r"\$\W", node.text):
            return _plain(shell, node.text, r"""\\(.)|["']""", node.line)
    return _unknown(shell, node) if node.named else literal(node.text)


def _unknown(shell: Shell, node: Node) -> Value:
    for name in re.findall(r"\w+", node.text):
        if name in shell.variables:
            shell.read(name, node.line)
    return Value(node.text)


def _plain(shell: Shell, text: str, escapes: str, line: int) -> Value:
    """Text with no expansion but the `$NAME`s that were hidden from the parser."""
    if not _SPECIAL.search(text):
        return literal(text)
    pieces = enumerate(re.split(r"(?<!\\)\$([A-Za-z_]\w*)", text))
    return joined(shell.read(piece, line) if i % 2 else literal(re.sub(escapes, r"\1", piece)) for i, piece in pieces)


def _quoted(shell: Shell, node: Node) -> Value:
    # Line ends belong to no child, so the text is taken from between the expansions.
    data, at, values = node.text.encode(), 1, []
    for child in (*(part for part in node.parts if part.kind != "string_content"), None):
        text = data[at : child.start - node.start if child else -1].decode()
        values.append(_plain(shell, text, r'\\([$`"\\])|\\\n', node.line))
        if child:
            # tree-sitter counts the blanks before an expansion as its own.
            bare = child.text.lstrip()
            values += [literal(child.text[: -len(bare)]), expand(shell, child._replace(text=bare))]
            at = child.end - node.start
    return joined(values)


def _parameter(shell: Shell, node: Node) -> Value:
    found = re.fullmatch(r"\$\{(\w+|[@*])(?:\[[@*]\])?(:?[-=+?]|##?|%%?|//?|:|,,|\^\^)?(.*)\}", node.text, re.DOTALL)
    if not found or (found[3] and not found[2]):
        return _unknown(shell, node)
    name, operator, rest = found.groups("")
    unset_reads = dict(shell.trace.unset_reads)
    value = shell.read(name, node.line)
    text = value.literal
    if not operator or operator.endswith("?"):
        return value
    if operator[-1] in "-=+":
        shell.trace.unset_reads = unset_reads
        present = bool(text) or (operator[0] != ":" and name in {*shell.variables, *shell.given})
        if operator[-1] != "+" and (present if text is not None else name in shell.variables):
            return value  # the default is not read
        other = joined(expand(shell, child) for child in node.children[3:-1])
        if text is None:
            # `${NAME:-}` is only a guard against `set -u`.
            return value if not rest and operator[-1] != "+" else Value(node.text)
        return literal("") if operator[-1] == "+" and not present else other
    if "$" in rest or "\\" in rest:
        return Value(node.text)
    rest = re.sub("[\"']", "", rest)
    if operator[0] == "/" and not re.search(r"^[#%]|[*?\[]", rest):
        old, _, new = rest.partition("/")
        edited = (text if text is not None else value.shown).replace(old, new, -1 if operator == "//" else 1)
        return Value(edited, None if text is None else edited)
    cut = None if text is None else _cut(text, operator, rest)
    return Value(node.text) if cut is None else literal(cut)


def _cut(text: str, operator: str, argument: str) -> str | None:
    if operator[0] in "#%":
        sizes = range(len(text) + 1)
        for size in reversed(sizes) if len(operator) == 2 else sizes:
            at = size if operator[0] == "#" else len(text) - size
            gone, kept = (text[:at], text[at:]) if operator[0] == "#" else (text[at:], text[:at])
            if fnmatchcase(gone, argument):
                return kept
        return text
    if operator == ":" and (span := re.fullmatch(r"(\d*)(?::(\d+))?", argument)):
        return text[int(span[1] or 0) :][: int(span[2]) if span[2] else None]
    return {",,": text.lower(), "^^": text.upper()}.get(operator)


def _substitution(shell: Shell, node: Node) -> Value:
    """Knows `uname`, and `echo` through `sed s///`, which is how recipes edit compiler flags."""
    unknown = _unknown(shell, node)
    if len(node.parts) != 1:
        return unknown
    body = node.parts[0]
    stages = body.parts if body.kind == "pipeline" else [body]
    first, *filters = ([expand(shell, word) for word in stage.parts] for stage in stages)
    if any(stage.kind != "command" for stage in stages):
        return unknown
    names = [word.shown for word in first]
    if names in (["uname"], ["uname", "-s"]) and not filters:
        return literal(_UNAME.get(shell.job.build_platform.split("-")[0], "MSYS_NT"))
    if names[0] != "echo":
        return unknown
    value = joined(first[1:], " ")
    for words in filters:
        # Only a script that deletes or swaps plain text and character classes means the same in sed and in Python.
        script = re.fullmatch(r"s([/|#,@])((?:[\w =,+.*-]|\[[\w-]+\])+?)\1([\w =,+.-]*?)\1(g?)", words[-1].shown)
        if [word.shown for word in words[:-1]] not in (["sed"], ["sed", "-e"]) or not script or script[2][0] == "*":
            return unknown
        pattern = re.sub(r"\*+", "*", script[2]).replace("+", r"\+")
        text = value.shown if value.literal is None else value.literal
        edited = re.sub(pattern, script[3], text, count=0 if script[4] else 1)
        value = Value(edited, None if value.literal is None else edited)
    return value
