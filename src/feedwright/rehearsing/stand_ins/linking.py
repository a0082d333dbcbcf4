"""Links for real, with one stand-in in place of all the objects, and keeps what is needed to link it in earnest."""

import json
import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from feedwright.rehearsing.stand_ins import state, templates
from feedwright.rehearsing.stand_ins.sampling import passes

_SOURCE = re.compile(r"[^-].*\.(c|cc|cpp|cxx|C|cu|s|S|[fF]\d*)")
_STATIC = re.compile(r".*\.(o|obj|os|lo|a)")
_OUTPUT = ("-o", "--output-file")
_NOT_INPUTS = {*_OUTPUT, "-Wl,-soname", "-Wl,--soname", "-Wl,-h", "-Wl,--out-implib", "-MF", "-MT", "-include"}
_GIVE_AN_OBJECT = {"-r", "-Wl,-r", "-dlink", "--device-link"}
# Each of these asks for a symbol, and a stand-in defines none.
_WANT_SYMBOLS = re.compile(r"-Wl,(--no-undefined-version|--require-defined=.*|--defsym=.*|--fatal-warnings)")
_NO_EXPORTS = re.compile(rb"global:\s*(local:|})")


class Link(NamedTuple):
    folder: str
    command: list[str]
    inputs: dict[str, tuple[str, list[str]]]
    """For each word that leads to stand-ins, this has their file and their numbers."""
    environment: dict[str, str]


def read_link(number: str) -> Link:
    with open(state.path("links", number)) as file:
        return Link(*json.load(file))


def _plain_words(words: Sequence[str]) -> Iterator[str]:
    """Yields the command with its response files read, and one word for each of the linker's."""
    rest = iter(words)
    for word in rest:
        listing = next(rest, "") if word in ("--options-file", "-optf") else word[1:] if word[:1] == "@" else ""
        if os.path.isfile(listing):
            with open(listing, errors="surrogateescape") as file:
                text = file.read()
            yield from _plain_words(shlex.split(text) if re.search(r"""["'\\]""", text) else text.split())
        elif word.startswith("-Wl,"):
            yield from (f"-Wl,{part}" for part in word.split(",")[1:])
        elif word in ("-L", "-l"):
            yield word + next(rest, "")
        else:
            yield word


def _input_file(word: str, folders: Sequence[str]) -> str:
    word = word.removeprefix("-Wl,")
    if not word.startswith("-l"):
        return "" if word.startswith("-") or not os.path.isfile(word) else word
    names = [word[3:]] if word.startswith("-l:") else [f"lib{word[2:]}.so", f"lib{word[2:]}.a"]
    return next(filter(os.path.isfile, (os.path.join(folder, name) for folder in folders for name in names)), "")


def _exports_nothing(word: str) -> bool:
    """libtool lists the symbols that it finds in the objects, and the linker refuses an empty list."""
    if not os.path.isfile(file := word.removeprefix("-Wl,").removeprefix("--version-script=")):
        return False
    with open(file, "rb") as stream:
        return bool(_NO_EXPORTS.search(stream.read(2**16)))


def link(command: Sequence[str]) -> int | None:
    """Returns the exit status, or None if the link has no stand-in among its inputs."""
    words = list(_plain_words(command))
    folders = [word.removeprefix("-Wl,")[2:] for word in words if word.removeprefix("-Wl,").startswith("-L")]
    folders += filter(None, os.environ.get("LIBRARY_PATH", "").split(":"))
    named = (word for before, word in pairwise(words) if before not in _NOT_INPUTS)
    files = {word: file for word in named if (file := _input_file(word, folders))}
    inputs = {
        word: (os.path.abspath(file), found) for word, file in files.items() if (found := state.stand_ins_in(file))
    }
    if not inputs:
        return None
    sources = [word for word in files if _SOURCE.fullmatch(word)]
    objects = {word for word, file in files.items() if _STATIC.fullmatch(file) and (word in inputs or word == file)}
    if "-" in words or (sources and not passes([word for word in words if word not in objects], "", parses=True)):
        return None
    is_object = bool(_GIVE_AN_OBJECT.intersection(words))
    is_library = bool({"-shared", "--shared", "-Wl,-shared"}.intersection(words))
    number = os.urandom(9).hex()
    if not (content := templates.numbered(templates.template(words, program=not (is_object or is_library)), number)):
        return None
    record = Link(os.getcwd(), words, inputs, dict(os.environ))
    state.write_whole(state.path("links", number), json.dumps(record).encode())
    if is_object:
        state.write_whole(state.value_of(words, *_OUTPUT) or "a.out", content)
        return 0
    state.write_whole(own := state.path("links", f"{number}.o"), content)
    return subprocess.call(_lenient(words, objects.union(sources), own), env=state.real_environment())


def _lenient(words: Sequence[str], left_out: set[str], stand_in: str) -> list[str]:
    kept = [words[0], stand_in]
    for word in state.without(words[1:], options=("-x", "-Wl,--defsym", "-Wl,--require-defined")):
        is_script = "version-script" in word or kept[-1].endswith("-version-script")
        if word in left_out or _WANT_SYMBOLS.fullmatch(word) or (is_script and _exports_nothing(word)):
            if kept[-1] == "-Xlinker" or kept[-1].endswith("-version-script"):
                kept.pop()
        else:
            kept.append(word)
    lenience = ["--unresolved-symbols=ignore-all", "--allow-shlib-undefined"]
    if "-fuse-ld=lld" in words:
        lenience.append("--undefined-version")
    return [*kept, *(word for flag in lenience for word in ("-Xlinker", flag))]
