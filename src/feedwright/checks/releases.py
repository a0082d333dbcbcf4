"""A new version that still has the checksum, or the build number, of the one before. Git knows which that was."""

import os
import re
import subprocess
from collections.abc import Iterator

from feedwright.checks.rules import recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.findings import Problem
from feedwright.system.files import read_text

MAX_COMMITS = 30
_DEFINITION = re.compile(r"(?m)^\s*\{%-? *set +(\w+) *=(.*?)-?%\}|^  (\w+):(.*?)(?: #.*)?$")
_NUMBER = re.compile(r"""(?m)^\s*(?:\{%-? *set +)?(?:build|number|build_num(?:ber)?) *[=:] *["']?(\d+)\b""")


def _definitions(text: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, value, key, stated in _DEFINITION.findall(text):
        if name or not re.search(rf"\{{\{{ *{key}\b", stated):
            found[name or key] = found.get(name or key, "") + (value or stated).strip()
    return found


def _numbers_in_url(text: str, sha256: str) -> list[str]:
    """Returns the versions that go into the URL above a checksum, through any variables."""
    before = text.partition(sha256)[0].rpartition("\n")[0]
    urls = re.findall(
        r"(?m)^[^#\n]*(https?://.*?)(?: +#.*)?$", before.rpartition("sha256:")[2] if "url" in before else text
    )
    known, names, code = _definitions(text), set[str](), " ".join(urls[-1:])
    read = set(re.findall(r"\w+", " ".join(re.findall(r"\{\{.*?\}\}", code))))
    while more := read & known.keys() - names:
        names |= more
        read |= {word for name in more for word in re.findall(r"\w+", known[name])}
    literals = (known[name].strip("\"'") for name in sorted(names))
    written = re.findall(r"\d+(?:[._-]\d+)+|\b[0-9a-f]{40}\b", re.sub(r"\{\{.*?\}\}", "", code))
    return [*(one for one in literals if re.fullmatch(r"v?\d[\w.+-]*|[0-9a-f]{7,40}", one)), *written]


def _version(text: str) -> str:
    return _definitions(text).get("version", "").strip("\"'")


def _earlier_texts(subject: Subject) -> list[str]:
    """Returns the recipe as its latest commits left it, newest first."""
    project = subject.project
    if not (project.root / ".git").exists():
        return []
    name = project.meta_file.relative_to(project.root).as_posix()

    def git(*args: str, data: str = "") -> bytes:
        """This is the user's git, so that a check need not install ours. A partial clone fetches nothing."""
        own = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
        command, environment = ["git", "-C", str(project.root), *args], own | {"GIT_NO_LAZY_FETCH": "1"}
        return subprocess.run(command, input=data.encode(), env=environment, capture_output=True, check=False).stdout

    commits = git("rev-list", "--first-parent", f"-n{MAX_COMMITS}", "HEAD", "--", name).decode().split()
    shown = git("cat-file", "--batch", data="".join(f"{one}:{name}\n" for one in commits))
    return re.split(r"(?m)^[0-9a-f]{40,} blob \d+\n", shown.decode(errors="replace").replace("\r\n", "\n"))[1:]


@recipe_rule("release-stale")
def release_stale(subject: Subject) -> Iterator[Problem]:
    file = subject.project.meta_file
    try:
        earlier = _earlier_texts(subject) if file.is_file() else []
    except FileNotFoundError:  # there is no git
        subject.not_run.add("release-stale")
        return
    text = read_text(file) if earlier else ""

    def place(found: re.Match[str]) -> Place:
        return Place(str(file), text.count("\n", 0, found.end()) + 1)

    used = {source.sha256 for build in subject.builds for source in build.resolved.sources} if earlier else set()
    for sha256 in re.finditer(r"(?m)^[^#\n]*sha256\b.*?\b([0-9a-f]{64})\b", text):
        # A checksum may have come back with its own version, so the oldest text that has it decides.
        first = next((one for one in reversed(earlier) if sha256[1] in one and sha256[1] in used), text)
        then, now = (_numbers_in_url(one, sha256[1]) for one in (first, text))
        if len(now) == len(then) and (changed := [pair for pair in zip(then, now, strict=True) if pair[0] not in now]):
            message = "this checksum was that of {}, and the source is now {}".format(*changed[0])
            yield Problem(message, place(sha256), "put in the new one")
    before = next((one for one in earlier if _version(one) != _version(text)), "")
    # Feedstocks add hundreds to the number, to rank their variants.
    number = _NUMBER.search(text)
    if not (_version(before) and number and int(number[1]) % 100):
        return
    if all((found := _NUMBER.search(one)) and found[1] == number[1] for one in earlier[: earlier.index(before)]):
        message = f"{_version(text)} starts at build number {number[1]}"
        yield Problem(message, place(number), "start a new version at 0", "warning")
