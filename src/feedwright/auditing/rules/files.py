"""Modes, links, owners and leftovers."""

import posixpath
import re
from posixpath import basename

from feedwright.auditing.rules.case import Case, Findings, finding, rule, some

_STRAY_HEADER = re.compile(r"lib/(?:lib[^/]*/)?[^/]+\.(?:h|hpp)")
_ON_THE_SYSTEM = re.compile("/(?:usr|etc|lib|lib64|bin|dev|System)/")
_ON_EVERY_SYSTEM = re.compile(r"(?:(?:/usr)?/bin/)?(?:sh|bash|awk|sed|env)")
_IN_USE = re.compile(r"bin/[^/]+|lib/[^/]+|include/.*|.*site-packages/.*|.*\.(?:so|dylib)[.\d]*")


@rule("program-not-executable")
def program_not_executable(case: Case) -> Findings:
    package = case.package
    programs = {path for path, binary in case.binaries.items() if not binary.is_library and "bin/" in path}
    # A script with a suffix may be meant for `source` or for an interpreter.
    programs |= {path for path in package.scripts if re.fullmatch(r"bin/[^/.]+", path)}
    for path in sorted(programs if case.system != "win" else ()):
        if not package.modes[path] & 0o100 and basename(posixpath.dirname(path)) == "bin":
            sourced = basename(path) in ("activate", "deactivate")
            message = f"{path} is a program, but has no execute bit (mode {package.modes[path]:o})"
            fix = "chmod +x it in the build; Python's zipfile drops modes when it unpacks a wheel"
            yield finding("warning" if sourced else "error", message, path, fix)


@rule("absent-file")
def absent_file(case: Case) -> Findings:
    listing = case.package.listing
    declared = (path for path in case.package.declared if not path.startswith("info/"))  # the listing has none of those
    if absent := [path for path in declared if path not in listing.paths and path not in listing.folders]:
        message = f"info/paths.json lists what the archive lacks, so installing fails: {some(absent)}"
        yield finding("error", message, "info/paths.json")


@rule("dangling-link", needs_dependencies=True)
def dangling_link(case: Case) -> Findings:
    environment = case.environment
    for path, target in sorted(case.package.links.items()):
        if environment.exists(path):
            continue
        if not environment.exists(path, [*environment.listings, *environment.unrelated_siblings]):
            where = "outside the environment" if environment.resolve(path) is None else "in no sibling or dependency"
            breaks = _IN_USE.fullmatch(path) and not _ON_THE_SYSTEM.match(target)
            fix = "make it relative, and ship its target here or in a run dependency"
            yield finding("error" if breaks else "warning", f"{path} links to {target}, which is {where}", path, fix)


@rule("python-library-link")
def python_library_link(case: Case) -> Findings:
    environment = case.environment
    for path in case.binaries:
        if not (library := re.fullmatch(rf"lib/lib({case.torch})_python\.(?:so|dylib)", path)):
            continue
        module = re.compile(rf"lib/python[^/]+/site-packages/{library[1]}")
        for folder in filter(module.fullmatch, case.package.listing.folders):
            link = f"{folder}/lib/{basename(path)}"
            # PyTorch tells extension builds to look there. Its imitators do so only if they have the folder.
            if not environment.exists(link) and (library[1] == "torch" or environment.exists(f"{folder}/lib")):
                message = f"{path} has no link from {folder}/lib, where extension builds look for it"
                yield finding("error", message, path, f"add the relative link {link}")


@rule("shared-file")
def shared_file(case: Case) -> Findings:
    own = case.package.listing
    for other in case.environment.dependencies:
        shared = own.paths & other.paths
        if "site-packages" in own.folders or "site-packages" in other.folders:
            shared |= own.python_files & other.python_files
        if shared:
            message = f"{own.name} and its dependency {other.name} both own {some(shared)}"
            fix = "leave the files out of one; the order of installation decides which copy a user gets"
            yield finding("error", message, min(shared), fix)


@rule("stray-header")
def stray_header(case: Case) -> Findings:
    if headers := [path for path in case.package.modes if _STRAY_HEADER.fullmatch(path)]:
        message = f"headers are installed under lib/: {some(headers)}"
        yield finding("warning", message, min(headers), "move them to include/, or leave them out")


@rule("build-path")
def build_path(case: Case) -> Findings:
    if paths := [path for path in case.package.with_build_paths if not path.endswith(".cmake")]:
        message = f"the folder that it was built in, which users do not have, is named in {some(paths, 5)}"
        yield finding("warning", message, min(paths), "replace it with $PREFIX, or with the tool's bare name")


@rule("interpreter-missing", needs_dependencies=True)
def interpreter_missing(case: Case) -> Findings:
    package, lacking = case.package, dict[str, list[str]]()
    for path, line in sorted(package.scripts.items()) if case.system != "win" else ():
        words = [word for word in line.split() if not word.startswith("-") and "=" not in word]
        if not (re.fullmatch(r"bin/[^/]+", path) and words):
            continue
        program = words[1] if basename(words[0]) == "env" and words[1:] else words[0]
        program = program.removeprefix(f"{package.placeholders.get(path, '.')}/")
        if not _ON_EVERY_SYSTEM.fullmatch(program) and not (
            program[:1] != "/" and case.environment.exists(program if "/" in program else f"bin/{program}")
        ):
            lacking.setdefault(program, []).append(path)
    for program, paths in lacking.items():
        message = f"no run dependency provides {program}, which is the interpreter of {some(paths)}"
        fix = f"start it with `#!/usr/bin/env {basename(program)}`, and depend on the package that has that"
        yield finding("warning", message, paths[0], fix, 1)


@rule("unfilled-placeholder")
def unfilled_placeholder(case: Case) -> Findings:
    for name, places in sorted(case.package.template_names.items()):
        (path, line), files = min(places), {path for path, _ in places}
        message = f"{name} was never filled in, in {some(files)}"
        yield finding("warning", message, path, "substitute it in every variant of the build", line)
