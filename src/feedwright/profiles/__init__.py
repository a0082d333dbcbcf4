"""A profile holds the rules, tables and budgets of one project. It applies to that project and to those that ask."""

from feedwright.errors import InputError
from feedwright.profiles import pytorch
from feedwright.resolved import PROFILE_KEY, ResolvedJob

GB_PER_COMPILER = {"cpu": 2, "cuda": 4}
"""Without a profile, this is the memory that each compiler process is allowed for."""


def profile_of(resolved: ResolvedJob) -> str:
    """Returns `pytorch` or `none`."""
    if resolved.profile is None:
        return "pytorch" if pytorch.version(resolved) else "none"
    if resolved.profile.value not in ("pytorch", "none"):
        message = f"there is no profile {resolved.profile.value!r}"
        raise InputError(message, resolved.profile.place, hint=f"set {PROFILE_KEY} to pytorch or none")
    return resolved.profile.value


def gb_per_compiler(resolved: ResolvedJob) -> int:
    budgets = pytorch.GB_PER_COMPILER if profile_of(resolved) == "pytorch" else GB_PER_COMPILER
    return budgets["cuda" if resolved.job.has_cuda else "cpu"]
