"""Decides `[[ ]]`, `[ ]` and `case` patterns, where their values are known."""

import operator
import re
from fnmatch import fnmatchcase
from glob import escape

from feedwright.errors import Place
from feedwright.scripts.bash_syntax import Node
from feedwright.scripts.bash_words import expand
from feedwright.scripts.shell import Comparison, Shell, Truth, negated

_NUMERIC = {f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def any_of(truths: list[Truth]) -> Truth:
    return True if True in truths else None if None in truths else False


def all_of(truths: list[Truth]) -> Truth:
    return negated(any_of([negated(truth) for truth in truths]))


def matches(shell: Shell, word: Node, pattern: Node, globs: bool = True) -> Truth:
    text, glob = expand(shell, word).literal, expand(shell, pattern, as_glob=globs).literal
    if glob is None or (globs and re.search(r"[@!?*+]\(", glob)):
        return None
    glob = glob.replace("[^", "[!") if globs else escape(glob)
    if (name := re.fullmatch(r'"?\$\{?(\w+)(:?-\w*)?\}?"?', word.text)) and name[1] not in shell.variables:
        shell.trace.comparisons.append(Comparison(name[1], glob, Place(shell.file, pattern.line)))
    return None if text is None else fnmatchcase(text, glob)


def _split(words: list[Node], *separators: str) -> list[list[Node]]:
    groups: list[list[Node]] = [[]]
    depth = 0
    for word in words:
        depth += {"(": 1, ")": -1}.get(word.text, 0)
        if depth == 0 and word.text in separators:
            groups.append([])
        else:
            groups[-1].append(word)
    return groups


def decide(shell: Shell, words: list[Node], globs: bool) -> Truth:
    """`globs` says that it is `[[ ]]`, where the right side of `==` is a pattern."""
    for separators, combine in ((("||", "-o"), any_of), (("&&", "-a"), all_of)):
        if len(groups := _split(words, *separators)) > 1:
            return combine([decide(shell, group, globs) for group in groups])
    texts = [word.text for word in words]
    match texts:
        case ["!", *_]:
            return negated(decide(shell, words[1:], globs))
        case ["(", *_, ")"]:
            return decide(shell, words[1:-1], globs)
        case [_] | ["-n" | "-z", _]:
            # Asking whether a name is set is no slip.
            unset_reads = dict(shell.trace.unset_reads)
            text = expand(shell, words[-1]).literal
            shell.trace.unset_reads = unset_reads
            return None if text is None else bool(text) != (texts[0] == "-z")
        case [_, "=" | "==" | "!=" as sign, _]:
            truth = matches(shell, words[0], words[2], globs)
            return negated(truth) if sign == "!=" else truth
        case [_, "=~", regex] if re.fullmatch(r"(?:[\w^$|()-]|\.\*?|\\\.|\[[\w.-]+\]\+?)*", regex):
            text = expand(shell, words[0]).literal
            plain = not re.search(r"\$\w|\)[*+]", regex) and regex.count("(") == regex.count(")")
            return bool(re.search(regex, text)) if text is not None and plain else None
        case [_, sign, _] if sign in _NUMERIC:
            left, right = (expand(shell, word).literal for word in words[::2])
            if left is not None and right is not None and f"{left}{right}".isdecimal():
                return bool(_NUMERIC[sign](int(left or 0), int(right or 0)))
    return None
