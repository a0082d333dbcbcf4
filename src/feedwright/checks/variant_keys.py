"""Keys with several values that the recipe reads in a spelling which conda-build does not count as a use."""

import re
from collections.abc import Iterator
from pathlib import Path

from feedwright.checks.rules import Problem, recipe_rule
from feedwright.checks.subject import Subject
from feedwright.errors import Place
from feedwright.project.variants import SETTINGS, read_variants
from feedwright.scripts import expansion_of

_ALWAYS_USED = ("target_platform", "channel_targets", "python", "numpy")


def seen_in_recipe(key: str, text: str) -> bool:
    name, dashed = re.escape(key), re.sub("[-_]", "[-_]", key)
    spellings = [
        rf"""\{{\s*(pin_[a-z]+\(\s*["'])?{name}\W.*\}}\}}""",
        rf"^[^#\[]*#?\s\[([^\]]*[^\w\]])?{name}[=\s<>!\]]",
        rf"\{{%\s*(el)?if.*{name}[^%]*%\}}",
        rf"\{{%\s*(for.*in\s*|set.*=(.*\W)?){name}\b[^%]*%\}}",
        rf"^\s+-\s+{dashed}\s*(\s[\[#]|$)",
    ]
    if toolchain := re.fullmatch(r"(.+?)_(compiler|stdlib)(_version)?", key):
        spellings.append(rf"""\{{\s*{toolchain[2]}\(["']{toolchain[1]}["']""")
    pattern = re.compile("|".join(spellings))
    word = toolchain[1] if toolchain else key.replace("-", "_")
    return any(word in line.replace("-", "_") and pattern.search(line) for line in text.split("\n"))


def seen_in_script(key: str, text: str, suffix: str) -> bool:
    if suffix == ".bat":
        return f"%{key}%" in text
    return bool(re.search(rf"^[^$\n]*\$\{{?\s*{re.escape(key)}\s*[\s|}}]", text, re.MULTILINE))


def _mention(key: str, text: str, suffix: str) -> int | None:
    name = re.escape(key)
    pattern = {
        ".sh": rf"^[^#\n]*{expansion_of(key)}",
        ".bat": rf"[%!]{name}[%!:]",
        ".yaml": rf"^(?!\s*#).*(\{{[{{%]|#\s*\[)(.*[^\w\"'\n])?{name}\b",
    }[suffix]
    found = re.search(pattern, text, re.MULTILINE) if key in text else None
    return text.count("\n", 0, found.end()) + 1 if found else None


def _varying(subject: Subject) -> dict[str, set[str]]:
    """Each key that has several values on one platform, with the keys that are zipped to it."""
    project, found = subject.project, dict[str, set[str]]()
    for platform, builder in {(job.platform, job.build_platform) for job in project.matrices}:
        for path in project.variant_files:
            variants = read_variants(path, platform, builder)
            for key, values in variants.items():
                if key not in SETTINGS and len(set(values)) > 1:
                    groups = (group for group in variants.get("zip_keys", []) if key in group)
                    found.setdefault(key, {key}).update(*groups)
    return found


@recipe_rule("key-unseen")
def key_unseen(subject: Subject) -> Iterator[Problem]:
    project = subject.project
    if project.format != "v0":
        return
    read: dict[Path, str] = {p: t for p, t in subject.written_files.items() if p.suffix in (".sh", ".bat")}
    read |= {} if project.model_file else {project.meta_file: subject.written_files[project.meta_file]}
    for key, zipped in _varying(subject).items():
        if zipped.intersection(_ALWAYS_USED):
            continue
        places = [Place(str(path), line) for path, text in read.items() if (line := _mention(key, text, path.suffix))]
        if not project.model_file:
            hosts = (
                one.lists.get("requirements.host", ()) for build in subject.builds for one in build.resolved.outputs
            )
            places += {
                f.place
                for facts in hosts
                for f in facts
                if f.place and re.match(rf"{key.replace('_', '[-_]')} [<>]", f.value)
            }
        if not places:
            continue
        # Only the files that conda-build runs itself are searched, and not those that they source.
        searched = _searched(subject)
        if not any(
            seen_in_recipe(one, text) if name == "meta.yaml" else seen_in_script(one, text, Path(name).suffix)
            for one in zipped
            for name, text in searched.items()
        ):
            yield Problem(
                f"conda-build does not see {key} as used in this spelling, so it builds only one of its values",
                places[0],
                f'write {{{{ {key} }}}} in meta.yaml, or start a line of build.sh with `: "${{{key}}}"`'
                if not project.model_file
                else f'start a line of the step with `: "${{{key}}}"`',
            )


def _searched(subject: Subject) -> dict[str, str]:
    project = subject.project
    if project.model_file:
        from feedwright.project.generated import render

        return {name: text for name, text in render(project).items() if name.endswith((".yaml", ".sh", ".bat"))}
    recipe = subject.written_files[project.meta_file]
    named = {"meta.yaml", "build.sh", "bld.bat", *re.findall(r"script: *(\S+)", recipe)}
    relative = {
        p.relative_to(project.recipe_dir).as_posix(): t
        for p, t in subject.written_files.items()
        if p.is_relative_to(project.recipe_dir)
    }
    return {name: text for name, text in relative.items() if name in named}
