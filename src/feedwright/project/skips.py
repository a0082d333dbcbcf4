"""The tests that a pytest command leaves out with `-k "not (...)"`."""

import re
from itertools import product

DESELECTION = re.compile(r"""\s-k\s+(["'])\s*not\s+(?P<skips>\(.*?\)|\w+)\s*\1""")
MAX_ALTERNATIVES = 10_000


def split(expression: str, joiner: str) -> list[str]:
    """Returns the terms that `joiner` joins at the top level, without brackets that hold a whole term."""
    terms, depth, start = [], 0, 0
    for found in re.finditer(rf"[()]|(?<![^\s)]){joiner}(?![^\s(])", expression):
        depth += (found[0] == "(") - (found[0] == ")")
        if depth == 0 and found[0] == joiner:
            terms.append(expression[start : found.start()])
            start = found.end()
    return [_bare(term) for term in (*terms, expression[start:])]


def _bare(term: str) -> str:
    term, depth = term.strip(), 0
    for found in re.finditer("[()]", term if term.startswith("(") else ""):
        depth += 1 if found[0] == "(" else -1
        if depth == 0:
            return term[1:-1].strip() if found.end() == len(term) else term
    return term


def skips_of(command: str) -> list[str]:
    found = DESELECTION.search(command) if "pytest" in command else None
    return split(_bare(found["skips"]), "or") if found else []


def alternatives(skip: str, depth: int = 0) -> list[str]:
    """`a and (b or c)` as `a and b`, `a and c`."""
    if ("(" not in skip and " or " not in skip) or depth > 20:
        return [" ".join(skip.split())]
    if (terms := split(skip, "or")) != [skip]:
        return [one for term in terms for one in alternatives(term, depth + 1)]
    factors, count = [], 1
    for term in split(skip, "and"):
        factors.append([term] if term == skip else alternatives(term, depth + 1))
        count *= len(factors[-1])
    return [skip] if count > MAX_ALTERNATIVES else [" and ".join(words) for words in product(*factors)]
