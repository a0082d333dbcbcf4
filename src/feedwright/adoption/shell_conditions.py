"""A bash test or `case` pattern as a model's condition, where it is about the job alone."""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from itertools import product

from feedwright.adoption.values import Unreadable
from feedwright.model import conditions as c
from feedwright.model import names
from feedwright.scripts.bash_syntax import Node

_VARIABLE = r"""(?:"\$\{?(\w+)\}?"|\$\{?(\w+)\}?)"""
_COMPARISON = re.compile(rf"{_VARIABLE} +(==?|!=) +(\S+)")
_PLATFORMS: dict[str, c.Condition] = {
    "linux-*": names.linux,
    "linux*": names.linux,
    "osx-*": names.osx,
    "osx*": names.osx,
    "*-64": names.x86_64,
}
_PLATFORMS |= {"linux-64": names.linux & names.x86_64, "osx-64": names.osx & names.x86_64}
_PLATFORMS |= {"linux-aarch64": names.aarch64, "osx-arm64": names.osx & names.arm64, "linux-ppc64le": names.ppc64le}


class ShellConditions:
    def __init__(self, assigned: Collection[str], output: str | None) -> None:
        """`assigned` are the names that the script sets itself. `output` is PKG_NAME, where that is settled."""
        self._assigned, self._output = assigned, output

    def of_test(self, tests: Sequence[Node]) -> c.Condition:
        found = re.fullmatch(r"\[\[ +(.*?) +\]\]|\[ +([^*?[]*?) +\]", tests[0].text) if len(tests) == 1 else None
        if not found or ("]]" in (found[1] or "") and "||" in found[0] and "&&" in found[0]):
            raise Unreadable
        text = re.sub(r" +\]\] +(&&|\|\|) +\[\[ +", r" \1 ", found[1] or found[2])
        return c.any_of(*(c.all_of(*map(self._comparison, part.split("&&"))) for part in text.split("||")))

    def _comparison(self, text: str) -> c.Condition:
        if re.fullmatch(
            r'"?\$\{?(target|build)_platform\}?"? +!= +"?\$\{?(?!\1)(target|build)_platform\}?"?', text.strip()
        ):
            return names.cross
        if not (found := _COMPARISON.fullmatch(text.strip())):
            raise Unreadable
        matches = self._matches(found[1] or found[2], found[4])
        return ~matches if found[3] == "!=" else matches

    def of_case(self, word: Node, patterns: Sequence[Node]) -> c.Condition:
        if not (found := re.fullmatch(_VARIABLE, word.text)):
            raise Unreadable
        return c.any_of(*(self._matches(found[1] or found[2], pattern.text) for pattern in patterns))

    def _matches(self, name: str, written: str) -> c.Condition:
        if name in self._assigned or not re.fullmatch(r"""("[\w.+-]*"|'[\w.+-]*'|[\w.+*-]|\[\w+\])+""", written):
            raise Unreadable
        pattern = re.sub("[\"']", "", written)
        if pattern == "*":
            return c.ALWAYS
        if name == "PKG_NAME" and self._output:
            return c.Constant(fnmatchcase(self._output, pattern))
        if (name, pattern) in (("OSTYPE", "darwin*"), ("CONDA_BUILD_CROSS_COMPILATION", "1")):
            return names.osx if name == "OSTYPE" else names.cross
        if name == "target_platform" and pattern in _PLATFORMS:
            return _PLATFORMS[pattern]
        if "*" in pattern or not pattern or not (name.islower() or name == "CI") or pattern.lower() == "false":
            raise Unreadable
        choices = [part[1:-1] if part[0] == "[" else [part] for part in re.findall(r"\[\w+\]|[^[]+", pattern)]
        return names.key(name).is_(*map("".join, product(*choices)))
