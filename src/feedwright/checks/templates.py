"""Jinja that renders without a complaint, to something other than was meant."""

import re
from collections.abc import Iterator

from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Problem, nearest

_EXPRESSION = re.compile(r"\{[{%]-?(.*?)-?[}%]\}|^[ -]*(?:if|skip): +([^#{]*)$")
_SET = re.compile(r"""(?m)^[^#\n]*\{%-? *set +(\w+) *= *(.*?) *-?%\}""")
_OF_NO = re.compile(r"""(?i)["']?(false|no|0|none|off)["']?""")
_SLIPS = (
    (
        r"""\b(max_pin|min_pin) *= *["'](?!x(\.x)*["'])[^"']+["']""",
        "a pin's form is x, x.x and so on",
        "write it so, or use lower_bound and upper_bound",
    ),
    (
        r"""["'][^"']*[%:\w]\\(bin|bld|build|test|tools|temp|release|new|a[a-z]+|f[a-z]+|v[a-z]+)\b""",
        "in Jinja's text, this \\ and the letter after it are a control character",
        "write \\\\",
    ),
    (
        r"""\bcompiler\(["'](c\+\+|cpp|C|CXX|gcc|g\+\+|gxx|gfortran|f90|nvcc)["']|\bstdlib\(["'](?!c["']|m2w64_c)""",
        "conda-forge has no such language",
        "write c, cxx, fortran or cuda; stdlib takes c",
    ),
    (
        r"""["'](cuda|gpu)\w*["'] if cuda\w* == ["']None|["']cpu\w*["'] if cuda\w* != ["']None""",
        "this names the jobs with CUDA and those without the wrong way round",
        "turn the condition round",
    ),
    (r"""\bexact *= *["'][Ff]alse""", "text in quotes is true, whatever it says", "remove the quotes"),
    (
        r"""[=!]= *["'][^"']*["'] +or +["'][^"']+["'](?! +(not )?in\b)""",
        "text after `or` is always true",
        "write in (a, b)",
    ),
)
_ONE_DIGIT = (
    r"\b(PY_VER|python)\[(2|:3|0:3)\]|\bCONDA_PY\[(1|-1)\]",
    "this takes one digit of Python's minor version, which has two from 3.10",
    "split it at the dot",
)
_V1_SLIPS = ((r"""\b(python|\w+_version) *[<>]=? *["']\d+\.\d""", "this compares versions as text", "write match()"),)


def _texts_for_no(subject: Subject, text: str) -> dict[str, str]:
    """Returns the names that can hold text such as "false", which Jinja takes for true."""
    quoted = {name: value for name, value in _SET.findall(text) if value[:1] in "\"'" and _OF_NO.fullmatch(value)}
    keys = {key: one for key, values in subject.values.items() for one in values if _OF_NO.fullmatch(one)}
    is_text = subject.project.format == "v0"  # rattler-build reads false as a truth value
    return {key: f'"{one}"' for key, one in keys.items() if is_text or one.lower() != "false"} | quoted


@recipe_rule("jinja-slip")
def jinja_slip(subject: Subject) -> Iterator[Problem]:
    project = subject.project
    if project.model_file:
        return
    text = project.written_files[project.meta_file]
    slips, noes = [*_SLIPS, *(_V1_SLIPS if project.format == "v1" else ())], _texts_for_no(subject, text)
    slips += [_ONE_DIGIT] if any(re.match(r"3\.\d\d", one) for one in subject.values.get("python", ())) else []
    stated = {name: set[str]() for name, _ in _SET.findall(text)}
    for name, value in _SET.findall(text):
        stated[name].add(value)
    for number, line in enumerate(text.split("\n"), 1):
        place = Place(str(project.meta_file), number)
        for code in () if line.lstrip().startswith("#") else map("".join, _EXPRESSION.findall(line)):
            yield from (
                Problem(said, place, fix, "warning") for pattern, said, fix in slips if re.search(pattern, code)
            )
            test = f"if {code}" if re.match(r"[ -]*(if|skip):", line) and "{" not in line else code
            for name in re.findall(r"\b(?:if|elif|and) +(?:not +)?(\w+) *(?=$|else\b|or\b)", test):
                if name in noes and test.count(name) == 1:
                    message = f"{name} is true even when it is {noes[name]}"
                    yield Problem(message, place, "compare it with its value", "warning", cause=name)
            for name, value in re.findall(r"""\b(\w+) *[=!]= *["']([A-Za-z_]+)["']""", code):
                values = {one[1:-1] for one in stated.get(name, ()) if re.fullmatch(r"""(["'])\w*\1""", one)}
                is_whole = values and len(values) == len(stated[name]) and name not in subject.values
                if is_whole and value not in values and (meant := nearest(value, values)):
                    yield Problem(f"{name} is never {value}", place, f"did you mean {meant}?", "warning")
