"""Jinja expressions, read for every job at once."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

from jinja2 import StrictUndefined, nodes
from jinja2.sandbox import SandboxedEnvironment

from feedwright.adoption.values import MAX_CASES, Piece, Unreadable, Value, as_text, chosen, constant
from feedwright.errors import InputError
from feedwright.model import conditions as c
from feedwright.model import names
from feedwright.model.selectors import parse_selector
from feedwright.model.text import KeyValue

JINJA = SandboxedEnvironment(undefined=StrictUndefined)
BUILD_VARIABLES = ("build", "build_number", "build_num", "number")
BARE_HASH = "\ue002"
"""PKG_HASH, which a model knows only with its `h` in front."""
_KNOWN = {"version": names.VERSION, "PKG_VERSION": names.VERSION, "PKG_HASH": BARE_HASH, "CONDA_PY": names.PY}
_KNOWN |= dict.fromkeys((*BUILD_VARIABLES, "PKG_BUILDNUM"), names.BUILD_NUMBER)
_CALLS: dict[str, Callable[..., str]] = {"compiler": names.compiler, "stdlib": names.stdlib}
_CALLS |= {"pin_subpackage": names.pin, "pin_compatible": names.pin_compatible}
_SIGNS = {"eq": "==", "ne": "!=", "gt": ">", "gteq": ">=", "lt": "<", "lteq": "<=", "in": "in", "notin": "not in"}


class Expressions:
    def __init__(self, seen: Mapping[str, Sequence[str]], selector: Callable[[int], c.Condition]) -> None:
        """`seen` has the values of each variant key, for expressions that can only be tried out."""
        self.seen, self.selector = seen, selector
        self.variables: dict[str, Value] = {}
        self.tried: dict[int, set[str]] = {}
        """By line, the variant keys whose values were tried out."""

    def value(self, node: nodes.Node) -> Value:
        match node:
            case nodes.Const(value=value):
                return constant(value, node.lineno)
            case nodes.Name(name=name) if name in self.variables:
                return self.variables[name]
            case nodes.List(items=items) | nodes.Tuple(items=items):
                listed = (Piece(self._plain(item), self.selector(item.lineno), item.lineno) for item in items)
                return Value("list", tuple(listed))
            case nodes.Concat(nodes=parts):
                return Value("text", sum(map(self.text, parts), ()))
            case nodes.Add(left=left, right=right):
                one, other = self.value(left), self.value(right)
                if one.kind == other.kind == "text":
                    return Value("text", self.text(left) + self.text(right))
                if one.kind == other.kind != "choice":
                    return Value(one.kind, one.pieces + other.pieces)
            case nodes.Mul(
                left=nodes.Compare() | nodes.And() | nodes.Or() | nodes.Not() | nodes.Call() as test, right=right
            ):
                return self.value(right).under(self.condition(test))
            case nodes.CondExpr(test=test, expr1=then, expr2=otherwise):
                rest = self.value(otherwise or nodes.Const("", lineno=node.lineno))
                return rest.assigned(self.value(then), self.condition(test))
            case (
                nodes.Call(node=nodes.Getattr(node=nodes.Const(value=str(gap)), attr="join"), args=[items])
                | nodes.Filter(node=nodes.Expr() as items, name="join", args=[nodes.Const(value=str(gap))])
            ) if (joined := self.value(items)).kind == "list" and joined.pieces:
                first, *others = (one._replace(value=str(one.value)) for one in joined.pieces)
                if first.condition == c.ALWAYS or gap == " ":
                    return Value("text", (first, *(one._replace(value=f"{gap}{one.value}") for one in others)))
        reference = self._reference(node)
        return constant(reference, node.lineno) if reference else self._tried_out(node)

    def text(self, node: nodes.Node) -> tuple[Piece, ...]:
        if reference := self._reference(node):
            return (Piece(reference, c.ALWAYS, node.lineno),)
        value = self.value(node)
        if value.kind == "text":  # not copied: a list of skips grows by one line at a time
            return value.pieces
        return tuple(case._replace(value=str(case.value)) for case in value.cases())

    def _plain(self, node: nodes.Node) -> Any:
        return node.value if isinstance(node, nodes.Const) else as_text(self.text(node))

    def _reference(self, node: nodes.Node) -> str:
        """Returns the model's word for something that is known only in a job, or only at a release."""
        match node:
            case nodes.Name(name=name) if name in _KNOWN:
                return _KNOWN[name]
            case nodes.Name(name=name) if name not in self.variables and (name in self.seen or name.islower()):
                return str(KeyValue(name))
            case (
                nodes.Filter(node=nodes.Name(name=name), name="replace", args=args)
                | nodes.Call(node=nodes.Getattr(node=nodes.Name(name=name), attr="replace"), args=args)
            ):
                replaced = tuple(map(self._plain, args))
                if (name, replaced) == ("version", ("-", ".")):
                    return names.VERSION
                if name not in self.variables and replaced == (".", ""):
                    return str(KeyValue(name, digits=True))
            case nodes.Call(node=nodes.Name(name=name), args=args, kwargs=keywords) if name in _CALLS:
                try:
                    return _CALLS[name](*map(self._plain, args), **{k.key: self._plain(k.value) for k in keywords})
                except (TypeError, InputError):
                    raise Unreadable from None
        return ""

    def condition(self, node: nodes.Node) -> c.Condition:
        match node:
            case nodes.Not(node=inner):
                return ~self.condition(inner)
            case nodes.And(left=left, right=right):
                return self.condition(left) & self.condition(right)
            case nodes.Or(left=left, right=right):
                return self.condition(left) | self.condition(right)
        with suppress(InputError, Unreadable):
            return parse_selector(self._as_selector(node))
        cases = self._tried_out(node).cases()
        holding, failing = (
            c.any_of(*(k.condition for k in cases if bool(k.value) == truth)) for truth in (True, False)
        )
        # The shorter of the two says the same, as with "not None" for a list of every CUDA version.
        return min(holding, ~failing, key=lambda condition: len(list(c.atoms(condition))))

    def _as_selector(self, node: nodes.Node) -> str:
        match node:
            case nodes.Const(value=value):
                return repr(value)
            case nodes.Name(name=name) if name not in self.variables:
                return name
            case nodes.List(items=items) | nodes.Tuple(items=items):
                return f"[{', '.join(map(self._as_selector, items))}]"
            case nodes.Compare(expr=left, ops=[operand]):
                return f"{self._as_selector(left)} {_SIGNS[operand.op]} {self._as_selector(operand.expr)}"
            case nodes.Call(node=nodes.Getattr(node=owner, attr=method), args=[argument]):
                return f"{self._as_selector(owner)}.{method}({self._as_selector(argument)})"
        raise Unreadable

    def _tried_out(self, node: nodes.Node) -> Value:
        """Jinja evaluates it for each combination of what it reads."""
        program = nodes.Template([nodes.Assign(nodes.Name("result", "store"), node)], lineno=1).set_lineno(1)
        read = {one.name for one in program.find_all(nodes.Name) if one.ctx == "load"} - {"range"}
        if "environ" in read:  # it holds the variant too
            read = read - {"environ"} | {one.value for one in program.find_all(nodes.Const) if one.value in self.seen}
        axes = {name: self._cases(name, node.lineno) for name in sorted(read)}
        if math.prod(map(len, axes.values())) > MAX_CASES:
            raise Unreadable
        cases = []
        try:
            template = JINJA.from_string(program.set_environment(JINJA))  # type: ignore[arg-type]
            for row in product(*axes.values()):
                if (condition := c.all_of(*(case.condition for case in row))) != c.NEVER:
                    given = {name: case.value for name, case in zip(axes, row, strict=True)}
                    cases.append(Piece(vars(template.make_module(given | {"environ": given}))["result"], condition))
                    str(cases[-1].value)  # raises if it is undefined
        except Exception:  # whatever the recipe's expression raises
            raise Unreadable from None
        return chosen(cases, node.lineno)

    def _cases(self, name: str, line: int) -> list[Piece]:
        if name in self.variables:
            return self.variables[name].cases()
        if name not in self.seen:
            raise Unreadable
        self.tried.setdefault(line, set()).add(name)
        return [Piece(value, names.key(name).is_(value)) for value in self.seen[name]]
