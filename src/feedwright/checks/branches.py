"""Branches of a script that are the wrong way round, repeat another, or leave an output out."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from feedwright.checks.pieces import Piece, at, pieces
from feedwright.checks.rules import job_rule, recipe_rule
from feedwright.checks.subject import Subject
from feedwright.findings import Problem
from feedwright.project.followed import FollowedJob
from feedwright.scripts import bash_syntax, cmd_syntax


class _Branch(NamedTuple):
    test: str
    """It has no quotes, brackets or signs of variables, so that it reads alike for both shells."""
    body: str
    otherwise: str
    line: int


_NATIVE = (
    r"(target_platform == build_platform|build_platform == target_platform|CONDA_BUILD_CROSS_COMPILATION (!= 1|== 0))"
)
_CROSS = (
    r"(target_platform != build_platform|build_platform != target_platform|CONDA_BUILD_CROSS_COMPILATION (== 1|!= 0))"
)
_OF_CROSSING = r"_FOR_BUILD\b|CROSSCOMPILING|cross[-_]?file|toolchain\.cmake"
_OF_CUDA = r"(?i)cuda\w*(:BOOL)?=(on|1|true|yes)\b|--(with|enable|use)[-_]cuda\b(?!=no)|cuda_?arch|\bnvcc\b"
_OF_MPI = (
    r"(?i)(mpi|parallel)\w*(:BOOL)?=(on|1|true|yes)\b|--(with|enable)-(mpi|parallel)\b(?!=no)|\bmpi(cc|cxx|fort)\b"
)
_OF_MACOS = r"\.dylib\b|install_name_tool|\botool\b|-framework |MACOSX_DEPLOYMENT_TARGET|_LIBCPP_DISABLE_AVAILABILITY"
_OF_LINUX = r"\bpatchelf\b|\bldd\b|-lrt\b|\.so\.\d|-linux-gnu\b"
_FEATURES = (
    ("a cross build", _CROSS, _NATIVE, _OF_CROSSING),
    ("CUDA", "cuda_compiler_version != None", "cuda_compiler_version == None", _OF_CUDA),
    ("MPI", "mpi != nompi", "mpi == nompi", _OF_MPI),
    ("macOS", r"target_platform == osx-?\*|\(uname\) == Darwin", r"target_platform (== linux|!= osx)-?\*", _OF_MACOS),
    ("Linux", r"target_platform == linux-?\*|\(uname\) == Linux", r"target_platform (== osx|!= linux)-?\*", _OF_LINUX),
)
"""Each has its name, the tests that say that it is on and off, and the code that belongs to it."""
_VALUES = {
    "(uname)": "Linux|Darwin|FreeBSD",
    "(uname -s)": "Linux|Darwin|FreeBSD",
    "(uname -m)": "x86_64|aarch64|arm64|ppc64le|i686|armv7l|riscv64|s390x",
    "CONDA_BUILD_STATE": "BUILD|TEST|RENDER",
    "CONDA_BUILD_CROSS_COMPILATION": "0|1",
}


def _plain(test: str) -> str:
    text = re.sub(r""":?-\w*(?=\})|[][{}"'$%]|!(?!=)(?=\w)|(?<=\w)!(?!=)|^/[iI] """, "", test)
    text = re.sub(r" *(?:(!=)|==?) *", lambda found: " != " if found[1] else " == ", text).strip()
    return re.sub(r"(?i)^not (.*) == ", r"\1 != ", text)


def _code(nodes: Sequence[bash_syntax.Node]) -> str:
    return re.sub(r"(?m)(^|\s)#.*", "", "\n".join(one.text for one in nodes))


def _chains(piece: Piece) -> Iterator[list[_Branch]]:
    if piece.suffix == ".bat":
        for one in (inner for top in cmd_syntax.parse(piece.text) for inner in top.walk() if inner.kind == "if"):
            body, otherwise = (
                "\n".join(s.text for part in arm for s in part.walk()) for arm in (one.body, one.otherwise)
            )
            yield [_Branch(_plain(one.text), body, otherwise, one.line)]
        return
    for node in (one for one in bash_syntax.parse(piece.text).walk() if one.kind == "if_statement"):
        clauses = [node, *(part for part in node.parts if part.kind == "elif_clause")]
        otherwise = _code([part for part in node.parts if part.kind == "else_clause" and len(clauses) == 1])
        yield [
            _Branch(
                _plain(" ".join(one.text for one in clause.between(clause.children[0].kind, "then"))),
                _code(clause.between("then", "elif_clause", "else_clause")),
                otherwise,
                clause.line,
            )
            for clause in clauses
        ]


def _inverted(branch: _Branch) -> str:
    test, body, otherwise, _ = branch
    features = list(_FEATURES)
    if switch := re.fullmatch(r"(?i)(?:is|use|with|enable|has)_([a-z]{4,}) [=!]= \w+", test):
        on, off = r"\w+ (== (1|yes|true|on)|!= (0|no|false|off))", r"\w+ (!= (1|yes|true|on)|== (0|no|false|off))"
        features.append((switch[1].lower(), f"(?i){on}", f"(?i){off}", f"(?i)/{switch[1]}|{switch[1]}=(on|1|true)"))
    for name, on, off, code in features:
        with_it, without = (body, otherwise) if re.fullmatch(on, test) else (otherwise, body)
        if re.fullmatch(on, test) or re.fullmatch(off, test):
            said = re.sub(r"(?m)^\s*(echo|sed|unset|rm) [^>\n]*$", "", without)
            if (found := re.search(code, said)) and not re.search(code, with_it):
                return f"{found[0].strip()} belongs to {name}, and only the branch without {name} has it"
    if empty := re.fullmatch(r"(?:-z|! -n) (\w+)|(\w+) ==", test):
        name = empty[1] or empty[2]
        if re.search(rf"(?m)^(?!\s*echo).*[$%]\{{?{name}\b", body) and not re.search(rf"\b{name}=", body):
            return f"this branch uses {name}, and is taken only where that is empty"
    if (absent := re.fullmatch(r"! -[fde] (\S+)", test)) and (used := re.match(r"\s*(?:rm|cat|cd|mv|cp) (\S+)", body)):
        return "this branch uses a file where it is absent" if _plain(used[1]) == absent[1] else ""
    return ""


@recipe_rule("branch-inverted")
def branch_inverted(subject: Subject) -> Iterator[Problem]:
    for piece in (*pieces(subject, ".sh"), *pieces(subject, ".bat")):
        for branch in (one for chain in _chains(piece) for one in chain):
            if message := _inverted(branch):
                yield piece.located(Problem(message, at(branch.line), "turn the condition round", "warning"))


@recipe_rule("branch-dead")
def branch_dead(subject: Subject) -> Iterator[Problem]:
    """The system or the builder gives these names a few values, and a script compares one with another."""
    builders = {job.build_platform for job in subject.project.matrices}
    arm_is_crossed = "osx-arm64" in {job.platform for job in subject.project.matrices} - builders
    for piece in (*pieces(subject, ".sh"), *pieces(subject, ".bat")):
        for branch in (one for chain in _chains(piece) for one in chain):
            for name, value in re.findall(r"(\(uname[^)]*\)|\w+) [=!]= ([\w.]+)(?!\S)", branch.test):
                if name in _VALUES and not re.fullmatch(_VALUES[name], value):
                    fix = f"it is one of {_VALUES[name].replace('|', ', ')}"
                    yield piece.located(
                        Problem(f"{name.strip('()')} is never {value}", at(branch.line), fix, "warning")
                    )
                elif (
                    (name, value) == ("(uname -m)", "arm64")
                    and arm_is_crossed
                    and re.match(r"build|install", Path(piece.file).name)
                ):
                    message = "uname tells of the machine that builds, and osx-arm64 is built on an Intel Mac"
                    yield piece.located(Problem(message, at(branch.line), "test target_platform", "warning"))


@recipe_rule("branch-repeated")
def branch_repeated(subject: Subject) -> Iterator[Problem]:
    for piece in (one for one in pieces(subject, ".sh") if "elif" in one.text):
        for chain in _chains(piece):
            seen: dict[str, int] = {}
            for branch in (one for one in chain if seen.setdefault(one.test, one.line) != one.line):
                message = "an earlier branch has the same condition, so this one is never taken"
                yield piece.located(Problem(message, at(branch.line), "correct the condition", "warning"))


@job_rule("branch-missing")
def branch_missing(build: FollowedJob) -> Iterator[Problem]:
    """A script that several outputs share does its work for each by name, and none for one of them."""
    for part, trace in build.traces:
        names = [one for one in trace.comparisons if one.variable == "PKG_NAME"]
        works = any(not re.match(r"(?i)@?(echo|cd|pushd|popd|setlocal|endlocal)\b", one.text) for one in trace.commands)
        if len(names) > 1 and not works and not any(part.name == one.pattern for one in names):
            message = f"this script has no branch for {part.name}, so it does nothing for it"
            yield Problem(message, names[0].place, "add the branch", "warning")
