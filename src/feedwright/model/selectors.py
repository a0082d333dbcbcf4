"""Conditions as conda-build selectors, and back."""

import ast
import re

from feedwright.errors import InputError, ModelError, Place
from feedwright.model import conditions as c

SELECTOR = re.compile(r"(?P<line>.+?)\s*(?P<comment>#.*)?\[(?P<selector>[^\[\]]+)\](?(comment)[^()]*)$")
"""conda-build takes the lines that match as having a selector."""


def as_selector(condition: c.Condition) -> str:
    """Uses only spellings in which conda-build sees the variant key as used."""
    return c.spell(condition, _atom)


def _atom(atom: c.Condition, negated: bool) -> str:
    equals, differs = ("!=", "==") if negated else ("==", "!=")
    match atom:
        case c.Constant(value):
            return str(value != negated)
        case c.Platform(name) | c.Equals(name, "True"):
            return f"not {name}" if negated else name
        case c.Equals(key, value):
            # conda-build turns a value that is all digits into an integer.
            return f"{key} {equals} {int(value)}" if value.isdigit() else f'{key} {equals} "{value}"'
        case c.Cross():
            return f"build_platform {differs} target_platform"
        case c.Python(comparison, digits):
            return f"py {equals if comparison == '==' else '<' if negated else '>='} {digits}"
    raise ModelError("expression() is a condition of a Document, and a Recipe cannot have it")


def parse_selector(text: str, place: Place | None = None) -> c.Condition:
    try:
        return _condition(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError):
        raise InputError(f"the selector [{text}] has no counterpart in a model", place) from None


def _condition(node: ast.expr) -> c.Condition:
    match node:
        case ast.Constant(bool(value)):
            return c.Constant(value)
        case ast.Name(name):
            return c.Platform(name) if name in c.PLATFORMS else c.Equals(name, "True")
        case ast.UnaryOp(ast.Not(), operand):
            return ~_condition(operand)
        case ast.BoolOp(joiner, values):
            return (c.all_of if isinstance(joiner, ast.And) else c.any_of)(*map(_condition, values))
        case ast.Compare(left, [ast.NotEq()], right):
            return ~_condition(ast.Compare(left, [ast.Eq()], right))
        case ast.Compare(left, [ast.NotIn()], right):
            return ~_condition(ast.Compare(left, [ast.In()], right))
        case ast.Compare(left, [ast.In()], [ast.Tuple(values) | ast.List(values)]):
            return c.any_of(*(_condition(ast.Compare(left, [ast.Eq()], [value])) for value in values))
        case ast.Compare(ast.Name("py"), [comparison], [ast.Constant(int(digits))]):
            if isinstance(comparison, ast.Eq):
                return c.Python("==", digits)
            from_here = c.Python(">=", digits + isinstance(comparison, ast.Gt | ast.LtE))
            return from_here if isinstance(comparison, ast.Gt | ast.GtE) else ~from_here
        case ast.Compare(ast.Name(a), [ast.Eq()], [ast.Name(b)]) if {a, b} == {"build_platform", "target_platform"}:
            return ~c.Cross()
        case ast.Compare(ast.Name(key), [ast.Eq()], [ast.Constant(str() | int() as value)]):
            return ~c.Equals(key, "True") if value is False else c.Equals(key, str(value))
        case ast.Call(ast.Attribute(ast.Name("target_platform"), "startswith"), [ast.Constant(str(start))]):
            if start.rstrip("-") in ("linux", "osx", "win"):
                return c.Platform(start.rstrip("-"))
    raise ValueError
