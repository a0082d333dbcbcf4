"""The lines through which GitHub Actions and Azure Pipelines take commands from a job's output."""

import os
import re
from pathlib import Path

import click

from feedwright.errors import Place

# Both read `##[` or `##vso[` anywhere in a line. GitHub also reads `::` after blanks, and overlooks invisible signs.
_BRACKETED = re.compile(r"#(?=#(?:vso)?\[)", re.IGNORECASE)
_COLONS = re.compile(r"(^|[\r\n])([^!-~\r\n]*:[^!-~\r\n]*)(?=:)")


def _inert(text: str) -> str:
    """Colours go first: click would take them out later, and so join what they part."""
    return _BRACKETED.sub("# ", click.unstyle(text).replace("\x1b", ""))


class Provider:
    """Plain output, outside CI."""

    reads_commands = False

    def defused(self, text: str) -> str:
        """`text`, unable to start a command."""
        return text

    def defused_json(self, text: str) -> str:
        """The same, as JSON that still has the same value."""
        return text

    def fold(self, title: str) -> tuple[list[str], list[str]]:
        """The lines before and after."""
        return [f"== {title}"], []

    def annotation(self, severity: str, title: str, message: str, place: Place | None) -> list[str]:
        return []

    def summary(self, file: Path) -> list[str]:
        """Shows this Markdown file on the run's page."""
        return []


class _Hosted(Provider):
    reads_commands = True
    checkout: str
    """The variable that holds the repository's folder."""

    def defused(self, text: str) -> str:
        return _COLONS.sub(r"\1\2\\", _inert(text))

    def defused_json(self, text: str) -> str:
        return _BRACKETED.sub(r"\\u0023", text)

    def _escaped(self, text: str, special: str = "") -> str:
        return re.sub(f"[%\r\n{re.escape(special)}]", lambda found: self._escape(found[0]), _inert(text))

    def _escape(self, character: str) -> str:
        return f"%{ord(character):02X}"

    def _located(self, place: Place | None) -> tuple[str, str]:
        """Its file and line, if it is in the repository and not, say, inside a package."""
        root = Path(os.environ.get(self.checkout, ".")).resolve()
        if place and Path(place.file).is_relative_to(root):
            return Path(place.file).relative_to(root).as_posix(), str(place.line or "")
        return "", ""


class GitHub(_Hosted):
    checkout = "GITHUB_WORKSPACE"

    def fold(self, title: str) -> tuple[list[str], list[str]]:
        return [f"::group::{self._escaped(title)}"], ["::endgroup::"]

    def annotation(self, severity: str, title: str, message: str, place: Place | None) -> list[str]:
        values = zip(("title", "file", "line"), (title, *self._located(place)), strict=True)
        properties = ",".join(f"{name}={self._escaped(value, ':,')}" for name, value in values if value)
        return [f"::{severity} {properties}::{self._escaped(message)}"]

    def summary(self, file: Path) -> list[str]:
        if target := os.environ.get("GITHUB_STEP_SUMMARY"):
            with open(target, "ab") as stream:
                stream.write(file.read_bytes())
        return []


class Azure(_Hosted):
    checkout = "BUILD_SOURCESDIRECTORY"

    def _escape(self, character: str) -> str:
        return "%AZP25" if character == "%" else super()._escape(character)

    def fold(self, title: str) -> tuple[list[str], list[str]]:
        return [f"##[group]{self._escaped(title)}"], ["##[endgroup]"]

    def annotation(self, severity: str, title: str, message: str, place: Place | None) -> list[str]:
        values = zip(
            ("type", "code", "sourcepath", "linenumber"), (severity, title, *self._located(place)), strict=True
        )
        properties = "".join(f"{name}={self._escaped(value, ';]')};" for name, value in values if value)
        return [f"##vso[task.logissue {properties}]{self._escaped(message)}"]

    def summary(self, file: Path) -> list[str]:
        return [f"##vso[task.uploadsummary]{self._escaped(str(file))}"]


def provider() -> Provider:
    if os.environ.get("GITHUB_ACTIONS") == "true":
        return GitHub()
    return Azure() if os.environ.get("TF_BUILD", "").lower() == "true" else Provider()
