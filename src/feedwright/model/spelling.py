"""Spells a condition as a model would write it."""

import json

from feedwright.model import conditions as c
from feedwright.model import names
from feedwright.model.document import Expression

_NAMED: dict[c.Condition, str] = {names.cuda: "cuda", names.tegra: "tegra", names.cross: "cross"}
_NAMED |= {c.Platform(name): name for name in c.PLATFORMS if hasattr(names, name)}
_NAMED |= {
    c.Platform("x86"): "x86_64",
    c.Platform("linux64"): "(linux & x86_64)",
    c.Platform("win64"): "(win & x86_64)",
}


def condition(holds: c.Condition) -> str:
    """Returns the expression that gives this condition, in the names of `feedwright.model`."""
    if holds in _NAMED or ~holds in _NAMED:
        return _NAMED.get(holds) or f"~{_NAMED[~holds]}"
    match holds:
        case c.Constant(value):
            return "linux | ~linux" if value else "linux & ~linux"
        case Expression(code):
            return f"expression({quoted(code)})"
        case c.Not(term):
            return f"~{_bracketed(term)}"
        case c.All(terms):
            return " & ".join(map(_bracketed, terms))
        case c.Python(comparison, digits):
            return f'python_{"is" if comparison == "==" else "from"}("{str(digits)[0]}.{str(digits)[1:]}")'
        case c.Platform(name):
            return f'key("target_platform").is_("linux-{name}")'
    terms = holds.terms if isinstance(holds, c.AnyOf) else (holds,)
    equal = [term for term in terms if isinstance(term, c.Equals)]
    if len(equal) < len(terms) or len({term.key for term in equal}) > 1:
        return " | ".join(map(_bracketed, terms))
    test = "cuda.version" if equal[0].key == names.CUDA_KEY.name else f'key("{equal[0].key}").is_'
    return f"{test}({', '.join(json.dumps(term.value, ensure_ascii=False) for term in equal)})"


def quoted(text: str) -> str:
    """Returns the text as a Python literal, in double quotes where it can be."""
    written = repr(text)
    return f'"{written[1:-1]}"' if written[0] == "'" and '"' not in text else written


def _bracketed(term: c.Condition) -> str:
    written = condition(term)
    return f"({written})" if isinstance(term, c.All | c.AnyOf) and (" & " in written or " | " in written) else written
