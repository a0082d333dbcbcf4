"""Text as a YAML scalar that Jinja and selectors leave alone."""

import re
from collections.abc import Callable, Iterator

from feedwright.errors import ModelError
from feedwright.model.selectors import SELECTOR
from feedwright.model.text import Reference, pieces

NOT_PLAIN = re.compile(
    r"""^[^\w$./]|[\s:\]]$|:\s|\#|\{[{%]|\{$|[^ -~]|^$|^\d{4}-\d\d?-|^(?i:y|n|yes|no|true|false|on|off|null)$""",
)
_STORED_WIDTH = 80
_WORD = re.compile(r"[a-z]|0|[1-9]\d*")


def _escaped(text: str) -> str:
    def escape(found: re.Match[str]) -> str:
        code = ord(found[0])
        return f"\\{found[0]}" if found[0] in '\\"' else f"\\x{code:02x}" if code < 256 else f"\\U{code:08x}"

    # `#` with a later `[` would start a selector, and `{` could start Jinja.
    return re.sub(r'[\\"]|\#(?=.*\[)|\{$|[\x00-\x1f\x7f-\x9f\u2028\u2029]', escape, text)


def _stored_lines(text: str) -> Iterator[str]:
    """Yields the lines into which conda-build may wrap the text, in the copy of the recipe that a package holds."""
    for indent in (6, 11, 15):
        line = "-" * indent
        for word in text.split(" "):
            if len(line) > _STORED_WIDTH + 1:
                yield line
                line = " " * 6
            line += f"{word} "
        yield line


def check_storable(text: str) -> None:
    """To test a package, conda-build renders the recipe in it again, and by then every escape is gone."""
    hint = "conda-build reads it again when it tests the package; reword it, or move it into a file"
    if found := re.search(r"\{[{%#]", text):
        raise ModelError(f"{found[0]} in {text!r} would be taken for Jinja", hint=hint)
    for line in _stored_lines(text) if "]" in text else ():
        found = SELECTOR.match(line.rstrip())
        # A letter or a number is a valid selector, and at worst drops a line that nothing reads.
        if found and (found["comment"] or len(text) > _STORED_WIDTH - 16 or not _WORD.fullmatch(found["selector"])):
            raise ModelError(f"[{found['selector']}] in {text!r} would be taken for a selector", hint=hint)


def scalar(text: str, spell: Callable[[Reference], str]) -> str:
    """Returns the text as a scalar of meta.yaml. `spell` writes each reference in Jinja."""
    parts = pieces(text)
    sample = "".join(part if isinstance(part, str) else "value" for part in parts)
    check_storable(sample)
    if not NOT_PLAIN.search(sample) and not any(isinstance(part, str) and part.endswith("{") for part in parts):
        return "".join(part if isinstance(part, str) else spell(part) for part in parts)
    return '"' + "".join(_escaped(part) if isinstance(part, str) else spell(part) for part in parts) + '"'
