"""What each format calls the keys, the Jinja and the conditions of the other."""

import re
from collections.abc import Mapping

from feedwright.model import conditions as c
from feedwright.model import text as t
from feedwright.model.document import Expression, Jinja, jinja
from feedwright.model.selectors import parse_selector

_SAME = (
    *(f"package.{key}" for key in ("name", "version")),
    *(f"build.{key}" for key in ("number", "string", "noarch", "skip", "script", "always_include_files")),
    *(f"requirements.{key}" for key in ("build", "host", "run")),
    *(f"about.{key}" for key in ("summary", "description", "license", "license_file", "license_family", "license_url")),
    *(f"source.{key}" for key in ("url", "path", "sha256", "md5", "patches")),
    "source",
)
KEYS: Mapping[str, str] = {key: key for key in _SAME} | {
    "name": "package.name",
    "version": "package.version",
    "script": "build.script.file",
    "files": "build.files",
    "noarch": "build.noarch",
    "requirements": "requirements.run",
    "source.fn": "source.file_name",
    "source.folder": "source.target_directory",
    "source.git_url": "source.git",
    "source.git_rev": "source.rev",
    "source.git_tag": "source.tag",
    "source.git_depth": "source.depth",
    "build.entry_points": "build.python.entry_points",
    "build.skip_compile_pyc": "build.python.skip_pyc_compilation",
    "build.merge_build_host": "build.merge_build_and_host_envs",
    "build.rpaths": "build.dynamic_linking.rpaths",
    "build.binary_relocation": "build.dynamic_linking.binary_relocation",
    "build.missing_dso_whitelist": "build.dynamic_linking.missing_dso_allowlist",
    "build.missing_dso_allowlist": "build.dynamic_linking.missing_dso_allowlist",
    "build.runpath_whitelist": "build.dynamic_linking.rpath_allowlist",
    "build.runpath_allowlist": "build.dynamic_linking.rpath_allowlist",
    "build.detect_binary_files_with_prefix": "build.prefix_detection.ignore_binary_files",
    "build.run_exports": "requirements.run_exports",
    "build.run_exports.weak": "requirements.run_exports.weak",
    "build.run_exports.strong": "requirements.run_exports.strong",
    "build.ignore_run_exports": "requirements.ignore_run_exports.by_name",
    "build.ignore_run_exports_from": "requirements.ignore_run_exports.from_package",
    "requirements.run_constrained": "requirements.run_constraints",
    "test.imports": "tests.imports.python.imports",
    "test.commands": "tests.commands.script",
    "test.requires": "tests.commands.requirements.run",
    "test.files": "tests.commands.files.recipe",
    "test.source_files": "tests.commands.files.source",
    "about.home": "about.homepage",
    "about.dev_url": "about.repository",
    "about.doc_url": "about.documentation",
}
"""It maps each path of a meta.yaml to its path in a recipe.yaml. Under `tests`, the second word stands for one test."""
NEGATED = ("build.detect_binary_files_with_prefix",)
"""The other format states the opposite of these."""

_REWORDINGS = {
    r"\.(lower|upper)\(\)": r"|\1",
    r"\.(replace|split)\(": r"|\1(",
    r"\.(start|end)swith\(": r" is \1ingwith(",
    r"\bmin_pin\b": "lower_bound",
    r"\bmax_pin\b": "upper_bound",
    r"\bPKG_HASH\b": "hash",
    r"\bPKG_VERSION\b": "version",
    r"\bCONDA_PY\b": "(python | version_to_buildstring)",
    r"\bx86\b": "(x86 or x86_64)",
    r"\bpy *([<>]=?) *(\d)(\d+)": r'match(python, "\1\2.\3")',
}
_REWORDINGS_BACK = {
    r" *\| *split\(": ".split(",
    r" is (start|end)ingwith\(": r".\1swith(",
    r"\blower_bound\b": "min_pin",
    r"\bupper_bound\b": "max_pin",
    r"(?<![\w.])hash\b": "PKG_HASH",
    r"\bpython *\| *version_to_buildstring": "CONDA_PY",
}
_PYTHON_MATCH = re.compile(r"""match\(python, *["']([<>]=?|==)? *(\d)\.(\d+)(\.\*)?["']\)""")


def _reworded(code: str, rewordings: Mapping[str, str]) -> str:
    for pattern, words in rewordings.items():
        code = re.sub(pattern, words, code)
    return code


def v0_text(text: str) -> str:
    parts = t.pieces(text)
    return "".join(
        jinja(_reworded(one.code, _REWORDINGS_BACK)) if isinstance(one, Jinja) else str(one) for one in parts
    )


def v0_condition(condition: c.Condition) -> c.Condition:
    def reworded(atom: c.Condition) -> c.Condition:
        if not isinstance(atom, Expression):
            return atom
        if found := _PYTHON_MATCH.fullmatch(atom.code):
            return parse_selector(f"py {found[1] or '=='} {found[2]}{found[3]}")
        return Expression(_reworded(atom.code, _REWORDINGS_BACK))

    return c.substitute(condition, reworded)


def v1_code(code: str, values: Mapping[str, str]) -> str:
    """Returns the Jinja as rattler-build has it. Each variable that `values` has gives way to that code."""
    code = re.sub(r"(\w+\|split\([^()]*\))\[", r"(\1)[", _reworded(code, _REWORDINGS))
    return re.sub(r""""[^"]*"|'[^']*'|(?<![.|\w])\w+""", lambda found: values.get(found[0], found[0]), code)


def v1_text(text: str, values: Mapping[str, str]) -> str:
    def reworded(piece: str | t.Reference) -> str:
        if not isinstance(piece, Jinja):
            return str(piece)
        code = v1_code(piece.code, values)
        return literal[1] if (literal := re.fullmatch(r'"([^"\\]*)"', code)) else jinja(code)

    return "".join(map(reworded, t.pieces(text)))


def v1_condition(condition: c.Condition, values: Mapping[str, str]) -> c.Condition:
    def reworded(atom: c.Condition) -> c.Condition:
        if isinstance(atom, c.Equals) and atom.key in values:  # the variable of a loop
            return c.Constant(values[atom.key] == f'"{atom.value}"')
        return Expression(v1_code(atom.code, values)) if isinstance(atom, Expression) else atom

    return c.substitute(condition, reworded)
