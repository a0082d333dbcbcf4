"""Makes a staged recipe build for the architectures that --cuda-arch names."""

import re
from collections.abc import Sequence
from pathlib import Path

from feedwright.errors import InputError, Place
from feedwright.model import archs
from feedwright.project import Project

_ARCH_LIST = re.compile(
    rf"""\b({"|".join([archs.TORCH_VARIABLE, *archs.CMAKE_VARIABLES])})=(?:(["'])\d[\w.;+ -]*\2|\d[\w.;+-]*)"""
)


def replace_archs(recipe: Path, chosen: Sequence[archs.Arch], project: Project) -> None:
    replaced = 0
    for script in (path for path in recipe.iterdir() if path.suffix in (".sh", ".bat")):
        quote = '"' if script.suffix == ".sh" else ""
        text, count = _ARCH_LIST.subn(
            lambda found, quote=quote: f"{found[1]}={quote}{archs.format_archs(chosen, found[1])}{quote}",  # type: ignore[misc]
            script.read_bytes().decode("latin-1"),
        )
        script.write_bytes(text.encode("latin-1"))
        replaced += count
    if not replaced:
        where = Place(str(project.model_file or project.recipe_dir / "build.sh"))
        raise InputError(f"--cuda-arch has nothing to replace: no script sets {archs.TORCH_VARIABLE} to a list", where)
