"""Sends a bounded sample of a script's files through the real compiler's front end, or its preprocessor alone."""

import os
import re
import subprocess
import zlib
from collections.abc import Sequence

from feedwright.rehearsing.stand_ins import state

MOST = {"dialect": 8, "command": 64, "header": 32}
"""These are the most files that one script parses for their flags, and preprocesses for each of two reasons."""
_NOT_DIALECT = re.compile(
    r" (?:-isystem |-I ?)(?!\S*/include/python\d)\S+| -[DU] ?\S+| -W(?!error)\S+| --options-file \S+"
)
_LAST_WORD = "feedwright_has_parsed_the_source"
_ARCHITECTURES = re.compile(r"(?:-gencode|--generate-code|-arch|--gpu-architecture|-code|--gpu-code)(=.*)?")


def _has_room(kind: str) -> bool:
    return any(state.claim(f"{os.path.basename(state.script_path())}-{kind}-{at}") for at in range(MOST[kind]))


def sample(new_command: str, reasons: Sequence[str], source: str, command: Sequence[str]) -> int:
    """Returns 1 if the compiler finds fault. A reason is a patched file that this one reaches, or an absent header."""
    claimed = {reason.partition("-")[0] for reason in reasons if state.claim(reason)}
    dialect = f"dialect-{zlib.crc32(os.fsencode(_NOT_DIALECT.sub('', new_command)))}"
    is_new_dialect = bool(new_command) and state.claim(dialect)
    parses = "patched" in claimed or (is_new_dialect and _has_room("dialect"))
    if not (parses or ("absent" in claimed and _has_room("header"))):
        if not new_command:
            return 0
        if not _has_room("command"):
            state.write_whole(state.script_path("enough-commands"), b"")
            return 0
    state.note("parsed" if parses else "preprocessed", source)
    if parses and "patched" not in claimed and _is_plain_cxx(command, source):
        return 0 if passes(command, source, parses=False) and _parses_to_its_end(command, source) else 1
    return 0 if passes(command, source, parses=parses) else 1


def _is_plain_cxx(command: Sequence[str], source: str) -> bool:
    return (
        source.endswith((".cc", ".cpp", ".cxx")) and "-x" not in command and "nvcc" not in os.path.basename(command[0])
    )


def _parses_to_its_end(command: Sequence[str], source: str) -> bool:
    """Most templates are instantiated after the last line, which takes long and tells little about a recipe.

    So the source is followed by an error of ours, and passes if that is the first.
    """
    state.write_whole(ending := state.script_path("ending.cpp"), f"int ending = {_LAST_WORD};\n".encode())
    words = state.without(command, ("-c", "-MD", "-MMD", "-MP", source), ("-o", "-MF", "-MT", "-MQ"))
    words += ["-Qunused-arguments"] if "clang" in os.path.basename(command[0]) else []
    words += ["-fsyntax-only", "-Wfatal-errors", "-include", os.path.abspath(source), ending]
    done = subprocess.run(
        words, env=state.real_environment(), stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    return _LAST_WORD.encode() in done.stderr


def passes(command: Sequence[str], source: str, *, parses: bool) -> bool:
    words = state.without(command, ("-c", "--compile"), ("-o", "--output-file"))
    names_its_list = "-MF" in words and ("-MT" in words or "-MQ" in words)
    if not names_its_list:
        words = state.without(words, ("-MD", "-MMD", "-MP"), ("-MF", "-MT", "-MQ"))
    if "nvcc" in os.path.basename(command[0]):
        return state.succeeds_quietly([*command, "--dryrun"]) and _passes_nvcc(words, source, parses)
    if "clang" in os.path.basename(command[0]):
        words.append("-Qunused-arguments")
    if source.endswith((".s", ".S")):
        return state.succeeds_quietly([*words, "-c", "-o", os.devnull])
    return state.succeeds_quietly([*words, "-fsyntax-only"] if parses else [*words, "-E", "-o", os.devnull])


def _passes_nvcc(words: Sequence[str], source: str, parses: bool) -> bool:
    """nvcc has no option for syntax alone, so it goes as far as PTX, for the first architecture only."""
    kept, chosen, rest = [], [], iter(state.without(words, ("-dc", "--device-c", "-MD", "-MMD"), ("-MF", "-MT")))
    for word in rest:
        if found := _ARCHITECTURES.fullmatch(word):
            chosen += re.findall(r"(?:compute|sm)_(\w+)", found[1] or next(rest, ""))
        else:
            kept.append(word)
    if chosen:
        kept.append(f"-arch=compute_{chosen[0]}")
    if {"-dc", "--device-c"} & set(words):
        kept.append("-rdc=true")
    is_cuda = source.endswith(".cu") or state.value_of(words, "-x") == "cu"
    return state.succeeds_quietly([*kept, "-ptx" if parses and is_cuda else "-E", "-o", os.devnull])
