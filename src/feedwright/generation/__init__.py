"""Writing a model's recipe files, without ever losing a hand edit."""

from feedwright.generation.edits import refuse_edits
from feedwright.generation.folder import Generated
from feedwright.generation.in_place import generate
from feedwright.project.generated import render

__all__ = ["Generated", "generate", "refuse_edits", "render"]
