"""Reads the author and the message from a patch's header."""

import re
from datetime import datetime
from email import message_from_string
from email.header import decode_header, make_header
from email.utils import parseaddr, parsedate_to_datetime
from pathlib import PurePosixPath
from typing import NamedTuple

from feedwright.patchfiles.conda_build import LEVEL_MARK
from feedwright.system.git_and_patch import EMAIL, NAME

_TOOL_LINES = re.compile(rb"(?:^(?:Index: |={5,}|diff -|Only in ).*\n){1,4}\Z", re.MULTILINE)
_DIFFSTAT = re.compile(rb"^---\r?\n(?: .*\n|\r?\n)*\Z", re.MULTILINE)


class Mail(NamedTuple):
    author: str
    """It is written as `Name <address>`."""
    message: str
    date: datetime | None = None

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    def says_the_same(self, other: "Mail") -> bool:
        """git tidies white space, and drops lines that start with #, whenever a message passes through an editor."""
        one, two = (re.sub(r"(?m)^#.*", "", f"{mail.author}\n{mail.message}").split() for mail in (self, other))
        return one == two


def without_diffstat(header: bytes) -> bytes:
    """Returns the header without what belongs to its diff, so that it can stand before another."""
    header = _TOOL_LINES.sub(b"", header.replace(LEVEL_MARK, b"").replace(b"\r\n", b"\n"))
    text = _DIFFSTAT.sub(b"", header).rstrip()
    return text and text + b"\n\n"


def read_mail(header: bytes, name: str) -> Mail:
    """A patch with no mail header is called after its file."""
    text = without_diffstat(header).decode(errors="replace").replace("\0", "")
    mail = message_from_string(text)
    author, address = parseaddr(" ".join(str(mail["From"] or "").split()))
    if mail["Subject"]:
        subject, body = re.sub(r"^\[PATCH[^\]]*\] *", "", _decoded(mail["Subject"])), text.partition("\n\n")[2]
    else:
        subject, body = re.sub(r"^\d+[-_]", "", PurePosixPath(name).stem).replace("-", " "), text
    try:
        date = parsedate_to_datetime(str(mail["Date"]))
    except ValueError:
        date = None
    author, address = (re.sub(r"[<>]", "", part).strip() for part in (_decoded(author), address))
    message = f"{subject}\n\n{body.strip()}".strip() + "\n"
    return Mail(f"{author or NAME} <{address or EMAIL}>", message, date)


def _decoded(field: str) -> str:
    text = " ".join(field.split())
    try:
        return " ".join(str(make_header(decode_header(text))).split())
    except (LookupError, ValueError):  # an unknown character set
        return text


def slug(subject: str) -> str:
    """Returns the file name that git would give, without number and suffix."""
    words = re.sub(r"\.+", ".", "-".join(re.findall(r"[A-Za-z0-9._]+", subject)))
    return words[:52].strip(".-") or "change"
