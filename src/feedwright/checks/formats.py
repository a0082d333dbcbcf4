"""One recipe format's habits in the other, and names that a recipe.yaml's Jinja reads as empty."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from feedwright.checks.names import known_names
from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Problem, Severity, error_if, nearest
from feedwright.system.yaml_text import parse_yaml


class _Habit(NamedTuple):
    pattern: str
    message: str
    fix: str
    severity: Severity = "warning"


_PLATFORM = r"(not +)?(win|unix|linux|osx|aarch64|arm64|ppc64le|x86_64)(64)?"
_NESTED = r"""\$\{\{(?:(?!\}\})[^"']|"[^"{]*"|'[^'{]*')*["'][^"'{]*\$\{\{"""
_CODE = r"^(?:(?! #).)*?"
_SELECTOR = _Habit(
    r"\S.*\s#\s*\[[^\]]+\]\s*$", "a selector is only a comment here, so every job gets the line", "write `if:`"
)
_BROKEN_SELECTOR = _Habit(
    rf"\S\s+#\s*(\[{_PLATFORM}\b[^\]]*|[({{]?{_PLATFORM}\b[^\[]*\]|[({{]{_PLATFORM}[)}}])\s*$",
    "this is no selector, so every job gets the line",
    "write # [condition]",
)
_IN_SCRIPT = (
    _Habit(
        rf"\S\s+#\s*\[{_PLATFORM}\b.*\]\s*$", "a script has no selectors, so every job runs the line", "write an if"
    ),
    _Habit(
        rf"{_CODE}(?<!\$)\{{\{{ +[a-z_]\w* +\}}\}}", "Jinja is not rendered in a script file", "read a variable instead"
    ),
)
_HABITS = {
    "meta.yaml": (
        _BROKEN_SELECTOR,
        _Habit(
            r"^ *(\{%[^{}]*%\}\}|\{? +% *set |% *set )", "a brace of this Jinja is lost, or one too many", "write {% %}"
        ),
        _Habit(
            rf"{_CODE}\s\$\{{\{{ *(compiler|stdlib|pin_\w+|version|name)\b",
            "in meta.yaml the $ stays in the text",
            "remove the $",
            "error",
        ),
        _Habit(
            r"""(\{\{|\{%-? *set\b)(?:(?!\}\}|%\})[^"']|"[^"{]*"|'[^'{]*')*["'][^"'{]*\{\{ *\w+ *\}\}""",
            "Jinja does not fill in {{ }} inside a string of its own",
            "join the parts with ~",
        ),
    ),
    "recipe.yaml": (
        _SELECTOR,
        _Habit(_NESTED, "Jinja does not fill in ${{ }} inside a string of its own", "join the parts with ~"),
        _Habit(
            rf"{_CODE}(?<![${{])\{{\{{ +[A-Za-z_]\w*( +\}}\}}|\(|\s*\|)",
            "rattler-build fills in only ${{ }}",
            "put a $ before it",
            "error",
        ),
    ),
    "variants.yaml": (_SELECTOR,),
    "conda_build_config.yaml": (_BROKEN_SELECTOR,),
    ".sh": _IN_SCRIPT,
    ".bat": _IN_SCRIPT,
}
_BEFORE_THE_BUILD = ("string", "number", "name", "version", "url")
_OF_RATTLER_BUILD = """
    and or not in is if else true false none True False None defined undefined env git hash build_number loop
    host_platform emscripten wasi
"""


def _code_lines(text: str) -> Iterator[tuple[int, str]]:
    return (
        (number, line) for number, line in enumerate(text.split("\n"), 1) if not re.match(r"(?i)\s*(#|@?rem |::)", line)
    )


@recipe_rule("format-mixed")
def format_mixed(subject: Subject) -> Iterator[Problem]:
    project = subject.project
    for path, text in project.written_files.items():
        is_read = path in project.variant_files or (path == project.meta_file and not project.model_file)
        habits = _HABITS.get(path.name if is_read else path.suffix, ())
        for number, line in _code_lines(text) if habits else ():
            for habit in habits if re.search(r"\{\{|#|%[ }]", line) else ():
                if re.search(habit.pattern, line) and not (path.suffix != ".yaml" and "sed " in line):
                    yield Problem(habit.message, Place(str(path), number), habit.fix, habit.severity)


@recipe_rule("name-undefined")
def name_undefined(subject: Subject) -> Iterator[Problem]:
    """A script's Jinja is rendered only when its turn comes, and a condition takes an unknown name for false."""
    project = subject.project
    if project.model_file or project.format != "v1":
        return
    text = project.written_files[project.meta_file]
    block = re.search(r"(?m)^context:.*\n(?:[^\w\n].*\n|\n)*", text)
    context = parse_yaml(block[0], project.meta_file)["context"] if block else {}
    own = [*context, *re.findall(r"\w+", " ".join(re.findall(r"\{%-? *(?:for|set|with) +([\w, ]+)", text)))]
    own += re.findall(r"\w+", " ".join(re.findall(r"\{%-? *macro +\w+(\(.*?\))", text)))
    known = {*own, *known_names(subject), *subject.variant_words, *_OF_RATTLER_BUILD.split()}
    known |= set(re.findall(r"(\w+) *(?:\| *default\b|is (?:not |un)?defined)", text))
    key = ""
    for number, line in _code_lines(text):
        code = line.partition(" #")[0]
        key = found[1] if (found := re.match(r"[ -]*(\w+):(?: |$)", code)) else key
        expressions = re.findall(r"\$\{\{(.*?)\}\}", code)
        is_test = not expressions and (key == "skip" or (key == "if" and found))
        expressions += [re.sub(r"^[ -]*(\w+:)?", "", code)] if is_test else []
        # A script is rendered with the build's variables, which are in upper case.
        start = "[A-Za-z_]" if key in _BEFORE_THE_BUILD else "[a-z_]"
        for expression in (one for one in expressions if not re.search(_NESTED, line)):
            bare = re.sub(r"""(["']).*?\1|(\||\bis( not)?)\s*\w+""", "", expression)
            for name in re.findall(rf"(?<![\w.]){start}\w*\b(?! *\(| *=[^=])", bare):
                if name not in known:
                    meant = nearest(name, known)
                    if meant and key == "if" and is_test:  # `unknown-name` reports that
                        continue
                    fix = f"did you mean {meant}?" if meant else "define it in the context or the variant file"
                    place = Place(str(project.meta_file), number)
                    certain = meant or (subject.matrix_is_whole and not is_test and name.islower())
                    yield Problem(f"{name} is not defined", place, fix, error_if(certain))
