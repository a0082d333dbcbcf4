"""What following bash and following cmd share: variables, branches that cannot be decided, and the record."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from feedwright.errors import InputError, Place
from feedwright.resolved import Export, Fact, Job, Operation, Script, Statement, edited_words
from feedwright.system.files import read_text

MAX_STEPS = 200_000
MAX_VALUE_LENGTH = 100_000
_COMPILES = re.compile(
    r"""setup\.py\ (.*\ )?(build|build_ext|install|develop|bdist_wheel)\b
    | (^|[\ /\\])pip3?\ (install|wheel)\b | \ -m\ build\b | handover\.py"?\ (core|python)\b
    | ^(cmake(?!\ -E)|ninja|n?make|meson|bazel\ build|cargo\ (build|install)|\S*/configure)(\ |$)""",
    re.VERBOSE,
)
_NOT_COMPILES = re.compile(
    r"""^(echo|printf)\b | \ (clean|--version|--help)$ | ^cmake\ (--install|-P)\b
    | \bpip3?\ install\ (?!(.*\ )?\.(\ |$)).*(\.whl\b|--find-links|(?<!\S)-f\ )
    """,
    re.VERBOSE,
)

Truth = bool | None
"""None where it cannot be decided."""


def is_compile(command: str) -> bool:
    """Says whether a command's words are those of a build tool at work."""
    return bool(_COMPILES.search(command)) and not _NOT_COMPILES.search(command)


class Value(NamedTuple):
    shown: str
    literal: str | None = None
    """The very text, where all of it is known."""


def literal(text: str) -> Value:
    return Value(text, text)


def joined(values: Iterable[Value], separator: str = "") -> Value:
    shown, texts = [], []
    for value in values:
        shown.append(value.shown)
        if value.literal is not None:
            texts.append(value.literal)
    return Value(separator.join(shown), separator.join(texts) if len(texts) == len(shown) else None)


def negated(truth: Truth) -> Truth:
    return None if truth is None else not truth


class Variable(NamedTuple):
    value: Value
    fact: Fact
    exported: bool


class Command(NamedTuple):
    text: str
    place: Place
    compiles: bool
    status_lost: bool
    """It is piped into another, with no pipefail."""
    words: tuple[Value, ...] = ()
    """Only bash's commands have these."""
    vital: bool = False
    """The job is sure to reach it, and no `if`, `&&` or `||` takes its status."""
    in_subshell: bool = False


class Comparison(NamedTuple):
    """A variable held against a glob."""

    variable: str
    pattern: str
    place: Place


@dataclass
class Trace:
    """All that one script does, or may do, in one job."""

    environment: dict[str, Fact] = field(default_factory=dict)
    """As the compile starts."""
    unexported: dict[str, Fact] = field(default_factory=dict)
    assignments: list[tuple[str, Fact]] = field(default_factory=list)
    """Those before the compile, with the ones in branches that cannot be decided."""
    certain: list[tuple[str, Fact]] = field(default_factory=list)
    """The assignments that the job is sure to reach, before the compile or after it."""
    overwritten: list[tuple[str, Fact, Fact]] = field(default_factory=list)
    """Values that another replaced before the compile, with nothing having read them."""
    read_names: set[str] = field(default_factory=set)
    commands: list[Command] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    unset_reads: dict[str, Place] = field(default_factory=dict)
    """Names that look like variant keys, and that nothing has set."""
    failure: Fact | None = None
    """The `exit` with an error that it is sure to reach, with what it printed last."""
    files: list[Path] = field(default_factory=list)
    """The script files that were read, with those that they source."""

    @property
    def compiles(self) -> bool:
        return any(command.compiles for command in self.commands)


class Leave(Exception):
    """The flow leaves for the script's end (`exit`), its function's (`return`), its loop's (`break`), or a label."""


class Shell:
    notation = "${{{}}}"
    suffix = ".sh"

    def __init__(self, job: Job, recipe_dir: Path, known: Mapping[str, str]) -> None:
        """`known` holds what the engine sets beside the variant keys: PKG_NAME, PKG_VERSION and so on."""
        self.file, self.job = "", job
        self.trace = Trace()
        self.variables: dict[str, Variable] = {}
        self.conditions: list[str] = []
        self.sure = True
        self.guarded = False
        """Whether something takes the status of the command that is running."""
        self.in_subshell = False
        self.blind = False
        """Whether code that could not be read may have set variables."""
        self._unread: dict[str, Fact] = {}
        self._compiling, self._steps, self._said = False, 0, ""
        crossing = "1" if job.platform != job.build_platform else ""
        stated = {"CONDA_BUILD_CROSS_COMPILATION": crossing, "RECIPE_DIR": str(recipe_dir)}
        platforms = {"target_platform": job.platform, "build_platform": job.build_platform}
        keys = {"CI": "", "host_platform": job.platform, **job.variant, **platforms, **known}
        self.given = {self.key(name): Value(self.notation.format(name), text) for name, text in stated.items()}
        self.given |= {self.key(name): literal(text) for name, text in keys.items()}
        self._varying = {self.key(name) for name in job.values if name not in job.variant}
        if job.platform.startswith("win-"):  # conda-build has a default for it there
            self._varying.add(self.key("vc"))

    def key(self, name: str) -> str:
        return name

    def run_text(self, text: str) -> None:
        raise NotImplementedError

    def expand_text(self, text: str, line: int) -> Value:
        """Returns the value of text between double quotes."""
        raise NotImplementedError

    def follow(self, script: Sequence[Statement]) -> Trace:
        def run_each() -> None:
            for part in script:
                self.file, line = (part.place.file, part.place.line or 0) if part.place else ("", 0)
                run = partial(self.perform, part, line)
                if not part.certain:
                    self.choose(None, part.condition, line, run, lambda: None)
                elif isinstance(part, Export) and part.condition:
                    self._under(part.condition, run)
                else:
                    run()

        try:
            self.until(run_each)
        except RecursionError:
            raise InputError("nested too deeply to follow", Place(self.file)) from None
        self._take_environment()
        return self.trace

    def perform(self, part: Statement, line: int) -> None:
        match part:
            case Script(file, self.suffix, text) if text is not None or Path(file).is_file():
                self.file = file
                self.trace.files += [Path(file)] if text is None else []
                self.run_text(read_text(Path(file)) if text is None else text)
            case Export(name, value, edits):
                for action, glob, text in edits:
                    self.edit(name, action, self.expand_text(glob, line), self.expand_text(text, line), line, part.why)
                if value is not None:
                    self.assign(name, self.expand_text(value, line), True, line, part.why)
            case Operation(description, compiles):
                self.start(description, line, compiles=compiles)

    def edit(self, name: str, action: str, glob: Value, text: Value, line: int, why: str) -> None:
        """Edits a variable word by word. What that takes out of the inherited value cannot be shown."""
        self.assign(
            name, Value(edited_words(self.read(name, line).shown, action, glob.shown, text.shown)), True, line, why
        )

    def until(self, action: Callable[[], object], *targets: str) -> None:
        """Stops a flow that leaves for one of the targets; with none, any flow."""
        depth = len(self.conditions)
        try:
            action()
        except Leave as leave:
            if targets and leave.args[0] not in targets:
                raise
            del self.conditions[depth:]

    def include(self, name: Value) -> None:
        path = Path((name.literal or "").replace("\\", "/"))
        if not (path.is_absolute() and path.is_file() and self.trace.files.count(path) < 20):
            self.blind = True
            return
        self.trace.files.append(path)
        caller, self.file = self.file, str(path)
        try:
            self.until(lambda: self.run_text(read_text(path)), "return")
        finally:
            self.file = caller

    def step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise InputError(f"takes more than the limit of {MAX_STEPS} steps to follow", Place(self.file))

    def read(self, name: str, line: int) -> Value:
        key = self.key(name)
        self.trace.read_names.add(name)
        self._unread.pop(key, None)
        if key in self.variables:
            return self.variables[key].value
        if key in self.given:
            return self.given[key]
        # Activation scripts set names in upper case. One in lower case is a variant key that this job lacks.
        if name.islower() and not self.blind and key not in self._varying:
            self.trace.unset_reads.setdefault(name, Place(self.file, line))
            return literal("")
        return Value(self.notation.format(name))

    def assign(self, name: str, value: Value, exported: bool, line: int, why: str = "") -> None:
        if len(value.shown) > MAX_VALUE_LENGTH:
            raise InputError(f"{name} grows past the limit of {MAX_VALUE_LENGTH} characters", Place(self.file, line))
        fact = Fact(value.shown, Place(self.file, line), " && ".join(self.conditions), why)
        key = self.key(name)
        self.trace.certain += [(name, fact)] if self.sure else []
        if not self._compiling:
            self.trace.assignments.append((name, fact))
            if self.sure and key in self.variables and self._unread.get(key) is self.variables[key].fact:
                self.trace.overwritten.append((name, self._unread[key], fact))
        self.variables[key], self._unread[key] = Variable(value, fact, exported), fact

    def spelled(self, key: str) -> str:
        return key

    def _take_environment(self) -> None:
        if not self._compiling:
            for key, variable in self.variables.items():
                kept = self.trace.environment if variable.exported else self.trace.unexported
                kept[self.spelled(key)] = variable.fact
        self._compiling = True

    def start(
        self, text: str, line: int, lost: bool = False, *, compiles: bool | None = None, words: Sequence[Value] = ()
    ) -> None:
        """Notes that a program is run. Unless the caller knows whether it compiles, its words tell."""
        if compiles is None:
            compiles = is_compile(text)
        vital = self.sure and not self.guarded
        place = Place(self.file, line)
        self.trace.commands.append(Command(text, place, compiles, lost, tuple(words), vital, self.in_subshell))
        self._said = text[5:].strip('"') if text.lower().startswith("echo ") else ""
        if compiles:
            self._take_environment()

    def leave(self, target: str, failing: bool, line: int) -> None:
        if failing and self.sure:
            self.trace.failure = Fact(self._said, Place(self.file, line), " && ".join(self.conditions))
        raise Leave(target)

    def choose(
        self, truth: Truth, test: str, line: int, then: Callable[[], object], otherwise: Callable[[], object]
    ) -> None:
        """Follows the branch that is taken. If that is unknown it follows both, and keeps what they agree on."""
        arms = [(test, then), (f"! {{ {test}; }}" if re.search(r"&&|\|\|", test) else f"! {test}", otherwise)]
        if truth is not None:
            self._under(*arms[not truth])
            return
        before, sure, ends, left = self.variables, self.sure, [], []
        for arm in arms:
            self.variables, self.sure = dict(before), False
            try:
                self._under(*arm)
                ends.append(self.variables)
            except Leave as leave:
                left.append(leave)
                # After `return` or `break` the script goes on elsewhere, with these values.
                ends += [self.variables] if leave.args[0] != "exit" else []
        self.variables = self._agreed(*ends) if len(ends) == 2 else next(iter(ends), self.variables)
        self.sure = sure and all(leave.args[0] == "exit" for leave in left)
        if len(left) == 2:
            raise left[0]

    def _under(self, condition: str, action: Callable[[], object]) -> None:
        self.conditions.append(condition)
        try:
            action()
        finally:
            self.conditions.pop()

    def _agreed(self, one: dict[str, Variable], other: dict[str, Variable]) -> dict[str, Variable]:
        agreed = other | one
        for key, variable in agreed.items():
            if one.get(key) is other.get(key):
                continue
            absent = self.given.get(key) or Value(self.notation.format(self.spelled(key)))
            first, second = (side[key].value if key in side else absent for side in (one, other))
            if first != second:
                both = f"$(either {first.shown!r} or {second.shown!r})"
                shown = both if len(both) < 2000 else "$(one of many)"
                agreed[key] = Variable(Value(shown), replace(variable.fact, value=shown), variable.exported)
        return agreed
