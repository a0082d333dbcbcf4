"""Reads and writes a repository's commits without touching its working files."""

import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from tempfile import TemporaryFile

from feedwright.errors import InputError, MachineError
from feedwright.patchfiles.diffs import SUBMODULE, quoted, shown, to_text
from feedwright.patchfiles.mail import Mail
from feedwright.patchfiles.trees import Blob, Files, ListedTree, is_inside
from feedwright.system.git_and_patch import EMAIL, NAME, Git

_SCRATCH_REF = "refs/feedwright/import"
BY_US = Mail(f"{NAME} <{EMAIL}>", "")

Commit = tuple[Mail, Iterable[tuple[str, Blob | None]]]


class CommitTree(ListedTree):
    def __init__(self, git: Git, commit: str, *only: str) -> None:
        """With `only`, it holds just those paths, which is far quicker to list."""
        self._git = git
        rows = (row.split(b"\t", 1) for row in git("ls-tree", "-rz", commit, "--", *only).split(b"\0")[:-1])
        self._entries = {to_text(path): entry for entry, path in rows}
        self._blobs: dict[str, Blob] = {}
        super().__init__(self._entries)

    def read(self, path: str) -> Blob | None:
        if path in self._entries and path not in self._blobs:
            mode, _, name = self._entries[path].split()
            self._blobs[path] = Blob(self._git("cat-file", "blob", name.decode()), int(mode, 8))
        return self._blobs.get(path)


def changed_files(git: Git, old: str, new: str) -> Files:
    fields = git("diff-tree", "-r", "-z", old, new).split(b"\0")
    files: dict[str, Blob | None] = {}
    for entry, path in zip(fields[:-1:2], fields[1::2], strict=True):
        _, mode, _, name, _ = entry.decode().split()
        if int(mode, 8) == SUBMODULE:
            raise InputError(f"{shown(path)} was committed as a repository of its own", hint="commit its files instead")
        files[to_text(path)] = Blob(git("cat-file", "blob", name), int(mode, 8)) if int(mode) else None
    return files


def mail_of(git: Git, commit: str) -> Mail:
    author, _, message = git.text("log", "-1", "--no-notes", "--format=%an <%ae>%n%B", commit).partition("\n")
    return Mail(author, message)


def header_of(git: Git, commit: str) -> bytes:
    """Returns the mail that `git format-patch` writes, without the id and the diffstat, which change for no reason."""
    header = git("log", "-1", "--no-notes", "--format=email", commit)
    return b"From " + b"0" * 40 + header[header.index(b" ", 5) :].rstrip() + b"\n\n"


def diff_of(git: Git, commit: str, context: int = 3) -> bytes:
    """Returns a commit's diff, with binary files as text, which GNU patch can read."""
    return git("diff-tree", f"-U{context}", "--root", "-M", "--text", "--abbrev=12", "--no-commit-id", commit)


def write_commits(git: Git, commits: Iterable[Commit], parent: str = "") -> list[str]:
    """Commits the bytes as they are, whatever attributes, filters or ignore files say. Returns the new ids."""

    def stream() -> Iterator[bytes]:
        for mark, (mail, files) in enumerate(commits, 1):
            yield b"commit %s\nmark :%d\n%s" % (_SCRATCH_REF.encode(), mark, _commit_fields(mail))
            if parent and mark == 1:
                yield b"from %s\n" % parent.encode()
            for path, blob in files:
                if blob is None:
                    yield b"D %s\n" % quoted(path)
                elif is_inside(path):
                    yield b"M %o inline %s\n%s" % (blob.mode, quoted(path), _data(blob.data))
            yield b"\nget-mark :%d\n" % mark

    return _fast_import(git, stream()).decode().split()


def label_commits(git: Git, names: dict[str, str]) -> None:
    """Writes each patch's name in a note on its commit, which git carries through an amend or a rebase."""
    notes = (b"N inline %s\n%s" % (commit.encode(), _data(f"{name}\n".encode())) for commit, name in names.items())
    _fast_import(git, [b"commit refs/notes/commits\n" + _commit_fields(BY_US), *notes])


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def _commit_fields(mail: Mail) -> bytes:
    date = mail.date if mail.date and mail.date.tzinfo and mail.date.year > 1970 else datetime.now(UTC)
    when = f"{date.timestamp():.0f} {date:%z}"
    return f"author {mail.author} {when}\ncommitter {BY_US.author} {when}\n".encode() + _data(mail.message.encode())


def _fast_import(git: Git, stream: Iterable[bytes]) -> bytes:
    options = "--quiet", "--force", "--done", "--depth=0", "--date-format=raw-permissive"
    command = git.command("-c", "pack.compression=1", "fast-import", *options)
    with TemporaryFile() as ids, TemporaryFile() as errors:
        process = subprocess.Popen(command, env=git.environment, stdin=subprocess.PIPE, stdout=ids, stderr=errors)
        assert process.stdin
        with suppress(BrokenPipeError), process:
            process.stdin.writelines(stream)
            process.stdin.write(b"done\n")
        ids.seek(0)
        errors.seek(0)
        if process.wait():
            raise MachineError(f"cannot write to {git.folder}", details=shown(errors.read()).splitlines()[:3])
        return ids.read()
