"""A project on disk: a model or a hand-written recipe, its variants and its patches."""

from feedwright.project.project import Project

__all__ = ["Project"]
