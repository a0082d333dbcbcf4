"""Versioned JSON files: locks, journals and reports."""

from pathlib import Path
from typing import TypeVar

import msgspec

from feedwright.errors import InputError, Place
from feedwright.system.files import read_text

MAX_STORED_BYTES = 256 * 2**20


class Stored(msgspec.Struct, kw_only=True):
    """The base of each stored format. A subclass that changes its format raises the default of `format_version`."""

    format_version: int = 1


T = TypeVar("T", bound=Stored)


def encode(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value, enc_hook=str), indent=2) + b"\n"


def load(path: Path, kind: type[T]) -> T:
    text = read_text(path, MAX_STORED_BYTES)
    known = next(field.default for field in msgspec.structs.fields(kind) if field.name == "format_version")
    try:
        found = msgspec.json.decode(text, type=Stored).format_version
        if found > known:
            raise InputError(
                f"has format {found}, and this release reads up to {known}", Place(str(path)), hint="upgrade feedwright"
            )
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        hint = "take either side of the merge conflict, then run this again" if "\n<<<<<<< " in f"\n{text}" else ""
        raise InputError(f"is damaged: {error}", Place(str(path)), hint=hint) from None
