"""Makes sure that each private name which the adapter replaces is one that this conda-build has."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

_PATCHED = ("conda_build", "conda.plugins.manager", "jinja2.environment", "re")


def _names() -> dict[str, set[str]]:
    modules = {
        name: one for name, one in sys.modules.items() if f"{name}.".startswith(tuple(f"{p}." for p in _PATCHED))
    }
    classes = {
        f"{name}.{inner}": value
        for name, module in modules.items()
        for inner, value in vars(module).items()
        if isinstance(value, type) and value.__module__ == name
    }
    return {
        owner: {name for name in dir(found) if name[:2] != "__" and not isinstance(vars(found).get(name), ModuleType)}
        for owner, found in (modules | classes).items()
    }


@contextmanager
def only_what_exists() -> Iterator[None]:
    """Raises if the block adds a name. Nothing would call that one, and the name that it was meant for would stay."""
    before = {owner: names | set(dir(sys.modules.get(owner))) for owner, names in _names().items()}
    yield
    if added := [f"{owner}.{name}" for owner, names in _names().items() for name in names - before.get(owner, names)]:
        raise RuntimeError(f"this conda-build has no {', '.join(sorted(added))}; feedwright's adapter does not fit it")
