"""What changed between two recipes, by meaning; and where a value comes from."""

from feedwright.comparison.changes import Change, Comparison, compare
from feedwright.comparison.sides import changed_jobs, diff

__all__ = ["Change", "Comparison", "changed_jobs", "compare", "diff"]
