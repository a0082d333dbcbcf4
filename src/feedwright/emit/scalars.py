"""Text as a YAML scalar that Jinja and selectors leave alone."""

import re
from collections.abc import Callable

from feedwright.model.text import Reference, pieces

NOT_PLAIN = re.compile(
    r"""^[^\w$./]|[\s:\]]$|:\s|\#|\{[{%]|\{$|[^ -~]|^$|^\d{4}-\d\d?-|^(?i:y|n|yes|no|true|false|on|off|null)$""",
)


def _escaped(text: str) -> str:
    def escape(found: re.Match[str]) -> str:
        code = ord(found[0])
        return f"\\{found[0]}" if found[0] in '\\"' else f"\\x{code:02x}" if code < 256 else f"\\U{code:08x}"

    # `#` with a later `[` would start a selector, and `{` could start Jinja.
    return re.sub(r'[\\"]|\#(?=.*\[)|\{(?=[{%#]|$)|[\x00-\x1f\x7f-\x9f\u2028\u2029]', escape, text)


def scalar(text: str, spell: Callable[[Reference], str]) -> str:
    """`spell` writes a reference in the format's template language."""
    parts = pieces(text)
    if not NOT_PLAIN.search("".join(part if isinstance(part, str) else "x" for part in parts)) and not any(
        isinstance(part, str) and part.endswith("{") for part in parts
    ):
        return "".join(part if isinstance(part, str) else spell(part) for part in parts)
    return '"' + "".join(_escaped(part) if isinstance(part, str) else spell(part) for part in parts) + '"'
