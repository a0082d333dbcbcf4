"""Checksums and build numbers that do not go with the version. Git knows what they were before."""

import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from feedwright.checks.history import earlier_recipes, merged_files
from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Problem, Severity
from feedwright.resolved import ResolvedSource
from feedwright.system.files import read_text

_DEFINITION = re.compile(r"(?m)^\s*\{%-? *set +(\w+) *=(.*?)-?%\}|^  (\w+):(.*?)(?: #.*)?$")
_NUMBER = re.compile(r"""(?m)^\s*(?:\{%-? *set +)?(?:build|number|build_num(?:ber)?) *[=:] *["']?(\d+)\b""")
_CHECKSUM = re.compile(r"(?m)^[^#\n]*sha256\b.*?\b([0-9a-f]{64})\b")
_MADE_BY_GITHUB = re.compile(r"github\.com/.*/archive/")
_NO_ARCHIVES = (b"", b"Not Found", b"404: Not Found", b"404: Not Found\n")
"""A download that fails gives one of these."""


def _place(file: Path, found: re.Match[str]) -> Place:
    return Place(str(file), found.string.count("\n", 0, found.end()) + 1)


@lru_cache(maxsize=64)
def _definitions(text: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, value, key, stated in _DEFINITION.findall(text):
        if name or "{{" not in stated or not re.search(rf"\{{\{{ *{key}\b", stated):
            found[name or key] = found.get(name or key, "") + (value or stated).strip()
    return found


def _url(text: str, sha256: str) -> str:
    """Returns the URL above a checksum, as it is written."""
    before = text.partition(sha256)[0].rpartition("\n")[0]
    urls = re.findall(
        r"(?m)^[^#\n]*(https?://.*?)(?: +#.*)?$", before.rpartition("sha256:")[2] if "url" in before else text
    )
    return " ".join(urls[-1:])


def _numbers_in_url(text: str, sha256: str) -> list[str]:
    """Returns the versions that go into the URL above a checksum, through any variables."""
    known, names, code = _definitions(text), set[str](), _url(text, sha256)
    read = set(re.findall(r"\w+", " ".join(re.findall(r"\{\{.*?\}\}", code))))
    while more := read & known.keys() - names:
        names |= more
        read |= {word for name in more for word in re.findall(r"\w+", known[name])}
    literals = (known[name].strip("\"'") for name in sorted(names))
    written = re.findall(r"\d+(?:[._-]\d+)+|\b[0-9a-f]{40}\b", re.sub(r"\{\{.*?\}\}", "", code))
    return [*(one for one in literals if re.fullmatch(r"v?\d[\w.+-]*|[0-9a-f]{7,40}", one)), *written]


def _version(text: str) -> str:
    stated = (value.strip("\"'") for name, value in _definitions(text).items() if re.fullmatch(r"(\w+_)?version", name))
    return _definitions(text).get("version", "").strip("\"'") or next(stated, "")


@recipe_rule("release-stale")
def release_stale(subject: Subject) -> Iterator[Problem]:
    file = subject.project.meta_file
    try:
        earlier = earlier_recipes(subject) if file.is_file() else []
    except FileNotFoundError:  # there is no git
        subject.not_run.add("release-stale")
        return
    text = read_text(file) if earlier else ""

    used = {source.sha256 for build in subject.builds for source in build.resolved.sources} if earlier else set()
    for sha256 in _CHECKSUM.finditer(text):
        # A checksum may have come back with its own version, so the oldest text that has it decides.
        first = next((one for one in reversed(earlier) if sha256[1] in one and sha256[1] in used), text)
        then, now = (_numbers_in_url(one, sha256[1]) for one in (first, text))
        if len(now) == len(then) and (changed := [pair for pair in zip(then, now, strict=True) if pair[0] not in now]):
            message = "this checksum was that of {}, and the source is now {}".format(*changed[0])
            yield Problem(message, _place(file, sha256), "put in the new one")
        elif bool(_MADE_BY_GITHUB.search(_url(first, sha256[1]))) != bool(
            _MADE_BY_GITHUB.search(_url(text, sha256[1]))
        ):
            message = "this checksum was that of another site's archive"
            yield Problem(message, _place(file, sha256), "put in the new one", "warning")
    before = next((one for one in earlier if _version(one) != _version(text)), "")
    # Feedstocks add hundreds to the number, to rank their variants.
    number = _NUMBER.search(text)
    is_out = _version(merged_files(subject).get(file, "")) == _version(text)
    if is_out or not (_version(before) and number and int(number[1]) % 100):
        return
    if all((found := _NUMBER.search(one)) and found[1] == number[1] for one in earlier[: earlier.index(before)]):
        message = f"{_version(text)} starts at build number {number[1]}"
        yield Problem(message, _place(file, number), "start a new version at 0", "warning")


@recipe_rule("checksum-wrong")
def checksum_wrong(subject: Subject) -> Iterator[Problem]:
    file = subject.project.meta_file
    text, merged = read_text(file) if file.is_file() else "", merged_files(subject).get(file, "")
    before = {(_url(merged, one), *_numbers_in_url(merged, one)): one for one in _CHECKSUM.findall(merged)}
    for found in _CHECKSUM.finditer(text):
        url = (_url(text, found[1]), *_numbers_in_url(text, found[1]))
        if any(hashlib.sha256(page).hexdigest() == found[1] for page in _NO_ARCHIVES):
            message = "this is the checksum of an error page, or of an empty file"
            yield Problem(message, _place(file, found), "download the source again")
        elif url[1:] and url in before and found[1] not in merged and _versions(text) == _versions(merged):
            message = f"the checksum is new, and the source is still {url[1]}"
            yield Problem(
                message, _place(file, found), "change the version too, unless the file was replaced", "warning"
            )
    first: dict[str, ResolvedSource] = {}
    for source in (one for build in subject.builds for one in build.resolved.sources if one.sha256 and one.urls):
        other = first.setdefault(source.sha256, source)
        if not {url.rpartition("/")[2] for url in source.urls} & {url.rpartition("/")[2] for url in other.urls}:
            message = f"{other.urls[0].rpartition('/')[2]} has this checksum too"
            yield Problem(message, source.place, "give each file its own", "warning")


def _versions(text: str) -> dict[str, str]:
    """Returns each definition that is a plain value, apart from build numbers."""
    plain = ((name, value.strip("\"'")) for name, value in _definitions(text).items())
    return {name: value for name, value in plain if re.search("version|release|dev|rc|tag|rev|commit", name)}


@recipe_rule("build-number-off")
def build_number_off(subject: Subject) -> Iterator[Problem]:
    """A channel keeps the package that it has, so a number that was used before uploads nothing."""
    file = subject.project.meta_file
    merged = merged_files(subject).get(file, "")
    text = read_text(file) if merged else ""
    then, now = _NUMBER.search(merged), _NUMBER.search(text)
    same_source = _CHECKSUM.findall(text) == _CHECKSUM.findall(merged) and _versions(text) == _versions(merged)
    if then and now and same_source and int(now[1]) % 100 - int(then[1]) % 100 not in (0, 1):
        severity: Severity = "warning" if int(now[1]) % 100 < int(then[1]) % 100 else "style"
        message = f"the build number goes from {then[1]}, which was merged last, to {now[1]}"
        yield Problem(message, _place(file, now), f"write {int(then[1]) + 1}", severity)


@recipe_rule("version-left")
def version_left(subject: Subject) -> Iterator[Problem]:
    """The version has changed since the last merge, and a line still spells out the old one."""
    files, file = subject.project.written_files, subject.project.meta_file
    old, new = _version(merged_files(subject).get(file, "")), _version(files.get(file, ""))
    stale = [".".join(old.split(".")[:count]) for count in (3, 2) if old.split(".")[:count] != new.split(".")[:count]]
    if not (new and stale and re.fullmatch(r"\d+\.\d+.*", old)):
        return
    pattern = re.compile(rf"[A-Za-z][/.-]?v?({'|'.join(map(re.escape, stale))})(?![\d+]|\.\d)")
    for path, text in files.items():
        for number, line in enumerate(text.split("\n"), 1):
            if found := pattern.search(re.sub(r"(?i)(^|\s)(#|rem\b|::).*|\S+\.(patch|diff)\b|_url:.*", "", line)):
                message = f"this line has {found[1]}, and the version has gone from {old} to {new}"
                yield Problem(message, Place(str(path), number), "take it from the version", "warning", cause=old)
