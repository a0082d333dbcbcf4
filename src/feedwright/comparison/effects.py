"""What a script does in one job, in a form that two scripts can be compared by."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from feedwright.comparison.normal import without_braces
from feedwright.errors import Place
from feedwright.resolved import Export, Fact, Job, Operation, ResolvedOutput, Script, Statement
from feedwright.scripts import shell_for
from feedwright.scripts.bash import Bash
from feedwright.scripts.bash_syntax import Node, quoted_word
from feedwright.scripts.cmd import Cmd
from feedwright.scripts.shell import Shell, Trace, Truth, Value
from feedwright.system.files import read_text

_IDLE = re.compile(
    r"""(?ix) @?(echo|printf)\b[^>|]*$ | (:|true|false|setlocal|endlocal|test)(\s|$) | set\s+-
    | (source|\.)\s.*RECIPE_DIR | cmd\ /d\ /c\ exit\ 0$"""
)
"""Commands that leave nothing behind, or whose result the other records show."""
_OWN_FLAG = re.compile(r"_[a-z]")
"""The working variables of a generated bld.bat."""


class Effects(NamedTuple):
    environment: dict[str, Fact]
    actions: list[Fact]
    """In order: commands, redirections, tests that cannot be decided, and what is exported after the compile."""
    trace: Trace


def _plain(text: str) -> str:
    return without_braces(re.sub(r"\s*\\\n\s*", " ", text))


class _Recorder(Shell):
    def __init__(self, job: Job, recipe_dir: Path, known: Mapping[str, str]) -> None:
        super().__init__(job, recipe_dir, known)
        self._actions: list[tuple[str, Place, dict[str, str]]] = []
        if "CI" not in job.variant:  # the job may run anywhere, so every branch on it counts
            self.given.pop("CI", None)

    def record(self, text: str, line: int) -> None:
        names = dict.fromkeys(map(self.key, re.findall(r"(?:\$\{?[#!]?|[%!])(\w+)", text)))
        values = {key: self.job.variant[key] for key in names if key in self.job.variant}
        values |= {self.spelled(key): self.variables[key].value.shown for key in names if key in self.variables}
        self._actions.append((_plain(text), Place(self.file, line), values))

    def actions(self) -> Iterator[Fact]:
        """Yields each action with the variables that it reads, but for those that the environment accounts for."""
        exported = {name: fact.value for name, fact in self.trace.environment.items()}
        for text, place, values in self._actions:
            own = ", ".join(f"{name}={value}" for name, value in values.items() if exported.get(name) != value)
            yield Fact(f"{text} (with {own})" if own else text, place)

    def assign(self, name: str, value: Value, exported: bool, line: int, why: str = "") -> None:
        if exported and not _OWN_FLAG.match(name) and self.trace.compiles:
            self.record(f"export {name}={value.shown}", line)
        super().assign(name, value, exported, line, why)

    def perform(self, part: Statement, line: int) -> None:
        match part:
            case Operation(description):
                self.record(description, line)
            case Export(name, _, edits):
                for edit in edits:
                    self.record(" ".join(["edit", name, *edit]).strip(), line)
            case Script(file, suffix, text) if suffix != self.suffix:  # another interpreter reads it
                lines = (read_text(Path(file)) if text is None and Path(file).is_file() else text or "").split("\n")
                self._actions += [(one, Place(file, n), {}) for n, one in enumerate(lines, 1) if one.strip()]
        super().perform(part, line)

    def choose(
        self, truth: Truth, test: str, line: int, then: Callable[[], object], otherwise: Callable[[], object]
    ) -> None:
        if "%~nx0" in test or test == '! [[ -d "${SP_DIR}" ]]':  # generated scripts guard against faults of engines
            truth = False
        if truth is None and not re.search(r"(?i)errorlevel|\bdefined _|!_[a-z]", test):
            self.record(test if test.lower().startswith(("for ", "while ")) else f"if {test}", line)
        super().choose(truth, test, line, then, otherwise)


class _Cmd(_Recorder, Cmd):
    def end_locals(self, kept: int) -> None:
        """What was set since the `setlocal` is in no environment afterwards, but a command may have read it."""
        before = self.variables
        super().end_locals(kept)
        for key, variable in before.items():
            if variable is not self.variables.get(key) and variable.fact.place and not self.trace.compiles:
                self._actions.append((f"export {self.spelled(key)}={variable.value.shown}", variable.fact.place, {}))

    def start(
        self, text: str, line: int, lost: bool = False, *, compiles: bool | None = None, words: Sequence[Value] = ()
    ) -> None:
        if compiles is None and not _IDLE.match(text):
            self.record(text, line)
        super().start(text, line, lost, compiles=compiles, words=words)


class _Bash(_Recorder, Bash):
    def run(self, node: Node, piped: bool = False) -> Truth:
        """Records a command as it is written, since the trace leaves out quoting and redirections."""
        if node.kind == "redirected_statement":
            first, *redirections = node.parts
            said = [first] if "redirect" in first.kind or _IDLE.match(first.text) else []
            self.record(" ".join(part.text for part in (*said, *redirections)), node.line)
        elif node.kind in ("variable_assignment", "declaration_command"):
            self._record_opaque(node)
        elif (
            node.kind == "ERROR"
            or node.text.startswith("((")
            or (node.kind == "command" and not _IDLE.match(node.text))
        ):
            self.record(node.text, node.line)
        return super().run(node, piped)

    def expand_text(self, text: str, line: int) -> Value:
        if "$" in text:
            self._record_opaque(quoted_word(text, line))
        return super().expand_text(text, line)

    def _record_opaque(self, node: Node) -> None:
        if node.kind == "command_substitution" or (node.kind == "expansion" and len(node.children) > 3):
            self._actions.append((_plain(node.text), Place(self.file, node.line), {}))
        else:
            for child in node.children:
                self._record_opaque(child)


def effects_of(output: ResolvedOutput, job: Job, recipe_dir: Path) -> Effects:
    """The version stays a variable, so that a bump does not look like an edit of the script."""
    shell = shell_for(output, job, recipe_dir, {"PKG_NAME": output.name}, (_Bash, _Cmd))
    trace = shell.follow(output.script)
    environment = {name: fact for name, fact in trace.environment.items() if not _OWN_FLAG.match(name)}
    return Effects(environment, list(shell.actions()), trace)
