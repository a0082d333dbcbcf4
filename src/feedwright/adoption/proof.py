"""The model is drafted and compared in a copy of the project. Only then is it written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from feedwright.adoption.model_text import ModelText
from feedwright.comparison import Change, compare
from feedwright.comparison.files import BESIDE
from feedwright.comparison.views import View, views_of
from feedwright.emit.common import HELPER
from feedwright.errors import EditsError, InputError, Place
from feedwright.events import Reporter, silent
from feedwright.model.toolkits import TOOLKITS
from feedwright.project import Project
from feedwright.resolved import Job
from feedwright.system.files import copy_folder, write_files


@dataclass(frozen=True)
class Adopted:
    files: tuple[Path, ...]
    jobs: tuple[str, ...]
    """Those in which the model was compared with the recipe."""
    handover: bool
    left_over: tuple[Change, ...]
    """From the recipe to the model, apart from what the hand-over replaces."""
    notes: tuple[str, ...]


def adopt(project: Project, *, handover: bool = True, report: Reporter = silent) -> Adopted:
    """Adds model.py and steps/ to the recipe folder, and changes no file that is there."""
    _refuse_unsuitable(project)
    original = views_of(project, None, report)
    for sources in (job.sources for job in project.resolve()):
        if len(sources) > 1 or any(len(source.urls) > 1 for source in sources):
            raise InputError(
                "a model has one source, with one URL", sources[-1].place, hint="keep this recipe as it is"
            )
    if not original:
        raise InputError("the recipe skips every job, so a model could not be proved", Place(str(project.meta_file)))
    draft = ModelText(project, _values_seen(project.candidate_jobs()), handover)
    files = {f"steps/{name}": text for name, text in draft.scripts.files.items()} | {"model.py": draft.text}
    for path in (project.recipe_dir / name for name in files):
        if path.exists() or path.is_symlink():
            raise EditsError("adopt would overwrite this file", Place(str(path)), hint="move it away first")
    changes = compare(original, _modelled(project, files, report)).changes
    changes = tuple(change for change in changes if change.aspect not in ("files", BESIDE))  # the model leaves them be
    # Where neither states a build string, conda-build gives both the same one.
    changes = tuple(one for one in changes if one.aspect != "build.string" or draft.has_build_strings)
    replaced = draft.scripts.replaced
    left_over = [_without_copy(one, project) for one in changes if not (replaced and _is_handover(one, replaced))]
    write_files({project.recipe_dir / name: text.encode() for name, text in files.items()})
    paths, ids = tuple(project.recipe_dir / name for name in files), tuple(view.job.id for view in original)
    return Adopted(paths, ids, bool(replaced), tuple(left_over), (*_notes(draft), *draft.notes))


def _refuse_unsuitable(project: Project) -> None:
    if project.model_file:
        raise EditsError("this project has a model already", Place(str(project.model_file)))
    if project.format != "v0":
        raise InputError("adopt reads meta.yaml only", Place(str(project.meta_file)))
    if any(line.code == "  final: true" for line in project.lines):  # conda-build puts this under `extra`
        hint = "the recipe as it was written is meta.yaml.template; rename that to meta.yaml"
        raise InputError(
            "this is a recipe as conda-build rendered it for one job", Place(str(project.meta_file)), hint=hint
        )


def _values_seen(jobs: Sequence[Job]) -> dict[str, list[str]]:
    seen = {"cuda_compiler_version": ["None", *(toolkit.version for toolkit in TOOLKITS)]}
    for job in jobs:
        platforms = {"target_platform": job.platform, "build_platform": job.build_platform}
        for key, value in (pair for row in chain([job.variant, platforms], *job.axes) for pair in row.items()):
            seen.setdefault(key, []).append(value)
    return {key: list(dict.fromkeys(values)) for key, values in seen.items()}


def _modelled(project: Project, files: Mapping[str, str], report: Reporter) -> list[View]:
    with TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        recipe_dir = root / project.recipe_dir.relative_to(project.root)
        copy_folder(project.recipe_dir, recipe_dir, lambda path: path.name == ".git")
        write_files({recipe_dir / name: text.encode() for name, text in files.items()})
        try:
            jobs = [*project.jobs((), report), *_skipped(project)]
            return views_of(Project(root, recipe_dir, project.local), jobs, report, beside=project)
        except InputError as error:
            details = [error.message, *error.details, "nothing was written"]
            raise InputError(
                "a model cannot say all that this recipe does", Place(str(project.meta_file)), details=details
            ) from None


def _skipped(project: Project) -> list[Job]:
    """Returns the jobs that the recipe skips, which the model must skip too."""
    built = [replace(job, id="") for job in project.jobs()]
    return [job for job in project.candidate_jobs() if replace(job, id="") not in built]


def _is_handover(change: Change, replaced: Sequence[range]) -> bool:
    if change.action == "added":
        return change.aspect == "script" and any(w in change.subject for w in (HELPER, "CORE_TREE", "$(cd "))
    place = change.place
    in_build = change.aspect == "script" and place and Path(place.file).name == "build.sh"
    return bool(in_build and place and any(place.line in lines for lines in replaced))


def _without_copy(change: Change, project: Project) -> Change:
    return (
        change if change.place and Path(change.place.file).is_relative_to(project.root) else replace(change, place=None)
    )


def _notes(draft: ModelText) -> list[str]:
    scripts = draft.scripts
    lines = ", ".join(f"{one.start}" + f"-{one.stop - 1}" * (len(one) > 1) for one in scripts.replaced)
    notes = [
        f"the checked hand-over replaces build.sh's compile calls and cache edits (lines {lines})"
        if scripts.replaced
        else f"there is no checked hand-over, and the steps compile as before: {scripts.no_handover or 'no build.sh'}"
    ]
    notes += ["Windows scripts are kept whole, as steps"] * scripts.windows
    for line, keys in sorted(draft.template.expressions.tried.items()):
        notes.append(f"meta.yaml:{line} is modelled only for today's values of {', '.join(sorted(keys))}")
    return notes
