"""Findings as SARIF 2.1.0, which code scanning services and editors show beside the lines."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from feedwright.errors import Place
from feedwright.findings import Finding

_LEVELS = {"error": "error", "warning": "warning", "style": "note"}


def as_sarif(findings: Sequence[Finding], base: Path, recipe_file: Path) -> dict[str, object]:
    """Files under `base` are named relative to it. A finding with no place is put on `recipe_file`."""

    def location(place: Place | None) -> dict[str, object]:
        path, line = (Path(place.file), place.line) if place else (recipe_file, None)
        uri = quote(path.relative_to(base).as_posix()) if path.is_relative_to(base) else path.absolute().as_uri()
        return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line or 1}}}

    def result(one: Finding) -> dict[str, object]:
        jobs = one.where or ", ".join(one.subjects)
        return {
            "ruleId": one.rule,
            "level": _LEVELS[one.severity],
            "message": _message(one.message, jobs and f"in: {jobs}", one.fix and f"fix: {one.fix}"),
            "locations": [location(one.place)],
            "relatedLocations": [
                {"id": number, **location(echo.place), "message": _message(echo.message)}
                for number, echo in enumerate(one.also, 1)
            ],
        }

    rules = [{"id": rule} for rule in sorted({one.rule for one in findings})]
    driver = {"name": "feedwright", "version": version("feedwright"), "rules": rules}
    return {"version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": list(map(result, findings))}]}


def _message(*lines: str) -> dict[str, str]:
    """In SARIF `[text](target)` is a link, which a recipe's own text must not become."""
    return {"text": "\n".join(filter(None, lines)).replace("](", "] (")}
