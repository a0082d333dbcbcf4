"""YAML with every scalar read as text, so that 3.10 stays 3.10."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from feedwright.errors import InputError, Place

MAX_DEPTH = 32
MAX_ALIASES = 200


def parse_yaml(text: str, path: Path) -> Any:
    """Dicts, lists and strings. As in conda-build, the last of two equal keys wins."""
    yaml = YAML(typ="base", pure=True)
    yaml.allow_duplicate_keys = True
    try:
        if "&" in text or text.count("[") + text.count("{") > MAX_DEPTH:
            _refuse_excess(yaml, text, path)
        return yaml.load(text)
    except RecursionError:
        raise InputError(f"nested deeper than the limit of {MAX_DEPTH}", Place(str(path))) from None
    except YAMLError as error:
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        # YAML notices a lost colon only at the next key.
        mark = getattr(error, "context_mark" if "expected ':'" in problem else "problem_mark", None)
        raise InputError(f"not valid YAML: {problem}", Place(str(path), mark and mark.line + 1)) from None


def _refuse_excess(yaml: YAML, text: str, path: Path) -> None:
    depth = aliases = 0
    for event in yaml.parse(text):
        depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
        aliases += isinstance(event, AliasEvent)
        if depth > MAX_DEPTH or aliases > MAX_ALIASES:
            raise InputError(
                f"past the limit of {MAX_DEPTH} levels of nesting or {MAX_ALIASES} aliases",
                Place(str(path), event.start_mark.line + 1),
            )
