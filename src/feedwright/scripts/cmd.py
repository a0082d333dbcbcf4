"""Follows a batch file's statements for one job."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from glob import escape
from pathlib import Path
from typing import NamedTuple

from feedwright.errors import Place
from feedwright.resolved import Job
from feedwright.scripts.cmd_syntax import Statement, parse
from feedwright.scripts.shell import Comparison, Leave, Shell, Truth, Value, Variable, joined, literal, negated

_REFERENCE = re.compile(r"(%%~?\w|%%|%[\d*]|%~\w+|%\w+(?::[^%]*)?%|!\w+(?::[^!]*)?!)")
_SIGNS = {"==": "eq", "equ": "eq", "neq": "ne", "lss": "lt", "leq": "le", "gtr": "gt", "geq": "ge"}
_SETTING = re.compile(r'set +(/[ap] +)?(?:"([^=]+?)[-+*/]?=(.*)"[^"]*|([^="]+?)[-+*/]?=(.*))', re.IGNORECASE)
_UNQUOTED_SIGNS = re.compile(r'("[^"]*"?|%\w+:[^%]*%)|\^(.)|\d?>&\d|\d?>>? *\S+')


class _Local(NamedTuple):
    """What a `setlocal` has put aside, and whether expansion is delayed from there on."""

    variables: dict[str, Variable]
    is_delayed: bool


def _number(text: str) -> int | None:
    """cmd takes a leading 0 for octal."""
    found = re.fullmatch(r"[-+]?(?:(0[0-7]*)|0x[\da-f]+|[1-9]\d*)", text, re.IGNORECASE | re.ASCII)
    return int(text, 8 if found[1] else 0) if found else None


def _compared(one: str, sign: str, other: str, any_case: bool) -> Truth:
    compare, numbers = getattr(operator, _SIGNS[sign]), (_number(one), _number(other))
    if sign != "==" and None not in numbers:
        return bool(compare(*numbers))
    if sign not in ("==", "equ", "neq"):  # the order of texts depends on the locale
        return None
    return bool(compare(one.lower(), other.lower()) if any_case else compare(one, other))


class Cmd(Shell):
    notation = "%{}%"
    suffix = ".bat"

    def __init__(self, job: Job, recipe_dir: Path, known: Mapping[str, str]) -> None:
        super().__init__(job, recipe_dir, known)
        self._spellings: dict[str, str] = {}
        self._at_statement: dict[str, Variable] = {}
        """cmd fills in each %NAME% of a block before it runs any of it."""
        self._program: Sequence[Statement] = ()
        self._locals: tuple[_Local, ...] = ()
        self._callers_locals = 0
        """How many of them are the caller's, which `endlocal` does not reach."""

    def key(self, name: str) -> str:
        return name.upper()

    def spelled(self, key: str) -> str:
        return self._spellings.get(key, key)

    def assign(self, name: str, value: Value, exported: bool, line: int, why: str = "") -> None:
        self._spellings.setdefault(self.key(name), name)
        super().assign(name, value, bool(value.shown), line, why)  # an empty value removes the variable

    def expand_text(self, text: str, line: int) -> Value:
        self._at_statement = self.variables
        return self._expand(text, line)

    def run_text(self, text: str) -> None:
        outer, self._program = self._program, parse(text)
        try:
            self._run_from(0)
        finally:
            self._program = outer

    def _call(self, run: Callable[[], object]) -> None:
        """What is called ends its own `setlocal`s as it returns."""
        outer, self._callers_locals = self._callers_locals, len(self._locals)
        try:
            run()
            self.end_locals(self._callers_locals)
        finally:
            self._callers_locals = outer

    def end_locals(self, kept: int) -> None:
        if self._callers_locals <= kept < len(self._locals):
            self.variables, self._locals = dict(self._locals[kept].variables), self._locals[:kept]

    @property
    def _is_delayed(self) -> bool:
        return bool(self._locals) and self._locals[-1].is_delayed

    def _label(self, name: str) -> int:
        """The index after it, which is the end if there is none."""
        found = (
            i for i, one in enumerate(self._program) if (one.kind, one.text) == ("label", name.lower().lstrip(":"))
        )
        return next(found, len(self._program)) + 1

    def _run_from(self, index: int) -> None:
        while index < len(self._program):
            if not index or self._program[index].line != self._program[index - 1].line:
                self._at_statement = dict(self.variables)
            try:
                self._run([self._program[index]])
                index += 1
            except Leave as leave:
                if not leave.args[0].startswith(":"):
                    raise
                target = self._label(leave.args[0])
                # A jump back is a loop, which is followed once.
                self.sure &= target > index
                index = max(target, index + 1)

    def _run(self, statements: Sequence[Statement]) -> None:
        for statement in statements:
            self.step()
            if statement.kind == "command":
                self._command(statement)
            elif statement.kind == "block":
                self._run(statement.body)
            elif statement.kind != "label":
                self._branch(statement)

    def _branch(self, statement: Statement) -> None:
        truth = self._decide(statement.text, statement.line) if statement.kind == "if" else None
        before, after = self._locals, []

        def arm(statements: Sequence[Statement]) -> None:
            self._locals = before
            self._run(statements)
            after.append(self._locals)

        then, otherwise = partial(arm, statement.body), partial(arm, statement.otherwise)
        self.choose(truth, statement.text, statement.line, then, otherwise)
        self._locals = after[0]

    def _expand(self, text: str, line: int) -> Value:
        pieces = _REFERENCE.split(text)
        return joined(self._reference(piece, line) if i % 2 else literal(piece) for i, piece in enumerate(pieces))

    def _reference(self, written: str, line: int) -> Value:
        if written == "%%":
            return Value(written, "%")
        is_idle = written[0] == "!" and not self._is_delayed
        if is_idle or written[1] in "%~*0123456789" or written.upper()[1:-1] == "ERRORLEVEL":
            return Value(written)
        name, _, edit = written[1:-1].partition(":")
        now = self.variables
        self.variables = self._at_statement if written[0] == "%" else now
        value = self.read(name, line)
        self.variables = now
        if not edit:
            return value
        if value.literal is not None and (span := re.fullmatch(r"~(-?\d+)(?:,(-?\d+))?", edit)):
            return literal(value.literal[int(span[1]) :][: int(span[2]) if span[2] else None])
        old, sign, new = edit.partition("=")
        if not (sign and old) or old[0] in "~*":
            return Value(written)
        edited = re.sub(re.escape(old), lambda _: new, value.literal or value.shown, flags=re.IGNORECASE)
        return Value(edited, None if value.literal is None else edited)

    def _decide(self, text: str, line: int) -> Truth:
        found = re.fullmatch(
            rf"(/i +)?(not +)?(?:defined +(\w+)|(.+?) *(==| (?:{'|'.join(_SIGNS)}) ) *(.+))", text, re.IGNORECASE
        )
        if not found:
            return None
        any_case, inverted, name, left, sign, right = found.groups("")
        truth: Truth = None
        if name:
            variable = self.variables.get(self.key(name))
            value = variable.value if variable else self.given.get(self.key(name), Value(""))
            truth = None if value.literal is None else bool(value.literal)
        else:
            one, other = (self._expand(side, line).literal for side in (left, right))
            key = re.fullmatch(r'"?[%!](\w+)[%!]"?', left)
            if key and other is not None and sign == "==" and not any_case and self.key(key[1]) not in self.variables:
                self.trace.comparisons.append(Comparison(key[1], escape(other.strip('"')), Place(self.file, line)))
            if one is not None and other is not None:
                truth = _compared(one, sign.strip().lower(), other, bool(any_case))
        return negated(truth) if inverted else truth

    def _set(self, setting: re.Match[str], statement: Statement) -> None:
        option, quoted_name, quoted, name, bare = setting.groups("")
        if option:
            value = Value(f"$(set {option}{quoted or bare})")
        elif quoted_name:
            value = self._expand(quoted, statement.line)
        else:
            value = self._expand(_UNQUOTED_SIGNS.sub(lambda one: one[1] or one[2] or "", bare), statement.line)
            # Blanks at the end count in a comparison, but no program that is given the value minds them.
            value = joined([value, Value("", statement.blanks)])
        self.assign(quoted_name or name, value, bool(value.shown), statement.line, statement.why)

    def _command(self, statement: Statement) -> None:
        text, line = statement.text, statement.line
        if setting := _SETTING.fullmatch(text):
            self._set(setting, statement)
            return
        match text.lower().split():
            case ["setlocal", *options]:
                stays = self._is_delayed and "disabledelayedexpansion" not in options
                self._locals += (_Local(dict(self.variables), stays or "enabledelayedexpansion" in options),)
            case ["endlocal", *_]:
                self.end_locals(len(self._locals) - 1)
            case ["exit", *rest]:
                failing = bool(rest) and rest[-1].isdecimal() and rest[-1] != "0"
                self.leave("return" if "/b" in rest and not failing else "exit", failing, line)
            case ["goto", label, *_]:
                raise Leave(f":{label.lstrip(':')}")
            case ["call", label, *_] if label.startswith(":"):
                self._call(lambda: self.until(lambda: self._run_from(self._label(label)), "return"))
            case ["call", name, *_] if name.strip('"').endswith(".bat"):
                self._call(lambda: self.include(self._expand(text.split()[1].strip('"'), line)))
            case _:
                self.start(self._expand(text, line).shown, line)
