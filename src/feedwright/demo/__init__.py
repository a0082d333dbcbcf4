"""toytorch: a small project with PyTorch's shape."""

from importlib.resources import as_file, files
from pathlib import Path

from feedwright.errors import EditsError, Place
from feedwright.generation import generate
from feedwright.project import Project
from feedwright.system.files import write_files


def write_demo(folder: Path) -> Project:
    """Into a new or empty folder. A demo that is already there is left as it is, edits included."""
    model = folder / "recipe/model.py"
    if model.exists() and '"libtoytorch"' in model.read_text(encoding="utf-8", errors="replace"):
        return Project.open(folder)
    if folder.exists() and any(folder.iterdir()):
        raise EditsError("this folder is not empty", Place(str(folder)), hint="name a new one")
    with as_file(files(__package__) / "toytorch") as bundled:
        found = (path for path in bundled.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
        write_files({folder / path.relative_to(bundled): path.read_bytes() for path in found})
    generate(Project.open(folder))
    return Project.open(folder)
