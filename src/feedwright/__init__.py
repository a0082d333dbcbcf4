"""Model, check and build the libtorch/pytorch conda recipe, compiling nothing twice.

Models are written with `feedwright.model`. Each name here is imported on first use, which keeps the command quick.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from feedwright.absorbing.apply import Absorbed, absorb
    from feedwright.adoption import adopt
    from feedwright.adoption.first_step.apply import EditedScript, HandedOver, adopt_handover
    from feedwright.adoption.proof import Adopted
    from feedwright.auditing import Expected, audit
    from feedwright.auditing.differences import PackageComparison, compare_packages
    from feedwright.building.lock_environments import lock
    from feedwright.building.options import BuildOptions
    from feedwright.building.report import Report
    from feedwright.building.run import Built, build
    from feedwright.building.shell import Shell, shell
    from feedwright.bumping import Bumped, bump
    from feedwright.checks import check
    from feedwright.checks import fix as fix_findings
    from feedwright.comparison import Change, Comparison, diff
    from feedwright.comparison.explain import Origin, explain
    from feedwright.errors import (
        BuildError,
        EditsError,
        FeedwrightError,
        InputError,
        MachineError,
        ModelError,
        PatchError,
        Place,
        SolveError,
        StaleError,
    )
    from feedwright.events import Event, Reporter
    from feedwright.findings import Finding
    from feedwright.generation import Generated, generate
    from feedwright.patches.apply import apply_patches
    from feedwright.patches.check import PatchResult, check_patches
    from feedwright.patches.edit import Edited
    from feedwright.patches.edit import edit as edit_patches
    from feedwright.patches.export import Exported
    from feedwright.patches.export import export as export_patches
    from feedwright.patches.importing import import_patches
    from feedwright.patches.listing import Description, Listing, list_patches
    from feedwright.patches.rebase import abort as abort_rebase
    from feedwright.patches.rebase import rebase as rebase_patches
    from feedwright.patches.rebase import resume as resume_rebase
    from feedwright.patches.update import Update
    from feedwright.project import Project
    from feedwright.project.local_variants import LocalVariants
    from feedwright.rebuilds import Cause, Rebuild, why_rebuild
    from feedwright.rehearsing.report import Rehearsal
    from feedwright.rehearsing.run import Rehearsed, rehearse
    from feedwright.resolved import Fact, Job, ResolvedJob, ResolvedOutput, ResolvedPatch, ResolvedSource
    from feedwright.smoke_tests import run_suite, smoke
    from feedwright.smoke_tests.results import Result

__all__ = [
    "Absorbed",
    "Adopted",
    "BuildError",
    "BuildOptions",
    "Built",
    "Bumped",
    "Cause",
    "Change",
    "Comparison",
    "Description",
    "Edited",
    "EditedScript",
    "EditsError",
    "Event",
    "Expected",
    "Exported",
    "Fact",
    "FeedwrightError",
    "Finding",
    "Generated",
    "HandedOver",
    "InputError",
    "Job",
    "Listing",
    "LocalVariants",
    "MachineError",
    "ModelError",
    "Origin",
    "PackageComparison",
    "PatchError",
    "PatchResult",
    "Place",
    "Project",
    "Rebuild",
    "Rehearsal",
    "Rehearsed",
    "Report",
    "Reporter",
    "ResolvedJob",
    "ResolvedOutput",
    "ResolvedPatch",
    "ResolvedSource",
    "Result",
    "Shell",
    "SolveError",
    "StaleError",
    "Update",
    "abort_rebase",
    "absorb",
    "adopt",
    "adopt_handover",
    "apply_patches",
    "audit",
    "build",
    "bump",
    "check",
    "check_patches",
    "compare_packages",
    "diff",
    "edit_patches",
    "explain",
    "export_patches",
    "fix_findings",
    "generate",
    "import_patches",
    "list_patches",
    "lock",
    "rebase_patches",
    "rehearse",
    "resume_rebase",
    "run_suite",
    "shell",
    "smoke",
    "why_rebuild",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Runs the one import above that gives this name, so that each name's home is written only there."""
        if name not in __all__:
            raise AttributeError(f"module 'feedwright' has no attribute {name!r}")
        import ast
        import importlib

        for statement in ast.walk(ast.parse(__loader__.get_source(__name__))):
            for alias in statement.names if isinstance(statement, ast.ImportFrom) else ():
                if name == (alias.asname or alias.name):
                    globals()[name] = getattr(importlib.import_module(statement.module), alias.name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
