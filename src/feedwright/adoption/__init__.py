"""Writes a model for a hand-written recipe, and proves it against that recipe."""

from feedwright.adoption.proof import Adopted, adopt

__all__ = ["Adopted", "adopt"]
