"""The managed compiler cache. It is what makes every object survive an edit, a failure and a change of variant."""

import os
import re
import shlex
import sys
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from feedwright.building.compilers.launchers import SCRIPT_VARIABLE
from feedwright.building.monitoring.compiles import Tally
from feedwright.building.work import Work
from feedwright.events import Event
from feedwright.inputs.folders import scan_through
from feedwright.inputs.manifest import counted
from feedwright.runtime.handover import SOURCE_SUFFIXES
from feedwright.system import units
from feedwright.system.cache import cache_dir, cache_limit, work_dir
from feedwright.system.files import digest, replacing, write_files
from feedwright.system.tools import COMPILER_CACHE
from feedwright.system.trees import hashed

if TYPE_CHECKING:
    from rattler import RepoDataRecord

REMOTE_VARIABLE = "FEEDWRIGHT_CCACHE_REMOTE"
_COMPILERS = re.compile(r"(gcc|gxx|binutils)_impl_.*|(lib)?clang.*|libllvm.*|vs20\d\d.*")
_CUDA_COMPILERS = re.compile(r"cuda-(nvcc|nvvm|crt).*")
_IN_LAYOUT = re.compile(r"source|git|machine|patch .*|recipe .*\.patch")
_REFUSAL = re.compile(r"unsupported_.*|preprocessor_error|could_not_use_.*|modified_input_file|multiple_source_files")
_SCRIPTS = ("cached.sh", "preprocess.sh")
_UNSERVED = {
    "Fortran": re.compile(r"gfortran_impl_.*|flang"),
    "Rust": re.compile("rust"),
    "Go": re.compile("go"),
    "Bazel": re.compile("bazel"),
    "SCons": re.compile("scons"),
}
"""These packages compile what ccache does not know, or clear the variables that lead to it."""


def _program(work: Work) -> Path:
    return work.run.tools[COMPILER_CACHE.name].program(COMPILER_CACHE.name)


def install_scripts(work: Work) -> None:
    """Runs once for each lane of a run. Windows needs no scripts."""
    statistics_file(work).unlink(missing_ok=True)
    if sys.platform == "win32":
        return
    with replacing(work.root / "ccache") as draft:
        draft.symlink_to(_program(work))
    for name in _SCRIPTS:
        with replacing(work.root / name) as draft:
            draft.write_bytes((files(__package__) / name).read_bytes())
            draft.chmod(0o755)


def variables(work: Work, layout: str, installed: Sequence["RepoDataRecord"]) -> dict[str, str]:
    """Returns the variables for a script whose environments hold `installed`, and whose source has this `layout`."""
    size = f"{cache_limit() * 2 // 5 // 10**6}M"
    if sys.platform == "win32":
        launchers = {f"CMAKE_{name}_COMPILER_LAUNCHER": str(_program(work)) for name in ("C", "CXX", "CUDA")}
        return launchers | {"SCCACHE_DIR": str(cache_dir("objects")), "SCCACHE_CACHE_SIZE": size}
    # Only ccache gets these, so that a script cannot record them.
    settings = _settings(work, size, installed) | _surroundings(work, layout, installed)
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in settings.items())
    write_files({work.root / "ccache-settings.sh": exports.encode()})
    remote = {REMOTE_VARIABLE: address} if (address := os.environ.get(REMOTE_VARIABLE)) else {}  # it may be secret
    return {SCRIPT_VARIABLE: str(work.root / "cached.sh")} | remote


def unserved(tools: Iterable["RepoDataRecord"]) -> set[str]:
    """Returns the languages and build systems of a build environment that the cache cannot serve."""
    names = [record.name.normalized for record in tools]
    return {kind for kind, pattern in _UNSERVED.items() if any(map(pattern.fullmatch, names))}


def _settings(work: Work, size: str, tools: Sequence["RepoDataRecord"]) -> dict[str, str]:
    compilers, of_cuda = (
        sorted(record.sha256 or b"" for record in tools if names.fullmatch(record.name.normalized))
        for names in (_COMPILERS, _CUDA_COMPILERS)
    )
    return {
        "CCACHE_DIR": str(cache_dir("objects")),
        "CCACHE_CONFIGPATH": os.devnull,
        "CCACHE_MAXSIZE": size,
        "CCACHE_BASEDIR": str(work_dir() / work.root.name),
        # A launcher holds its driver's digest, which alone would miss a change in the programs behind the driver.
        "CCACHE_COMPILERCHECK": "content",
        "CCACHE_NAMESPACE": digest(compilers, "checked for assembler includes")[:16],
        "FEEDWRIGHT_CUDA_COMPILERS": digest(of_cuda)[:16] if of_cuda else "",
        # A header that was just copied has a new ctime, which ccache can take for an edit during the compile.
        "CCACHE_SLOPPINESS": "include_file_ctime",
        "CCACHE_STATSLOG": str(statistics_file(work)),
        "FEEDWRIGHT_CLAIMS": str(work.run.claims or "") if work.lanes or len(work.run.plan.jobs) > 1 else "",
    }


def undate_future(folder: Path) -> None:
    """ccache compiles twice, and keeps nothing, if a file is from a clock that runs ahead."""
    now = time.time()
    for parent, _, names in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            if os.lstat(path).st_mtime > now and not os.path.islink(path):
                os.utime(path, (now, now))


def source_layout(folder: Path) -> str:
    """A digest of all in a patched source that may decide which headers there are: all but the text of the code."""
    engine_files = re.compile(r"(conda_build\w*|build_env(_setup)?|metadata_conda_debug|\.source_info)\.\w+|\.git")
    inside, outside = scan_through(folder, lambda _, names: set(filter(engine_files.fullmatch, names)))
    found = inside | outside
    code = {
        name: one._replace(content="code")
        for name, one in found.items()
        if name.endswith(SOURCE_SUFFIXES) and one.is_file
    }
    return counted(hashed(found | code))


def _surroundings(work: Work, layout: str, installed: Iterable["RepoDataRecord"]) -> dict[str, str]:
    """Lets ccache skip the preprocessor only where the same headers exist as before.

    Its direct mode knows the files that a compile read, but not those that it looked for. So it would miss a new
    header that hides another, or that `__has_include` finds. It hashes this variable in that mode alone, and a
    compiler ignores a folder that is not there.
    """
    inputs = {name: value for name, value in work.result.inputs.items() if not _IN_LAYOUT.fullmatch(name)}
    packages = sorted(record.file_name for record in installed)
    return {"OBJC_INCLUDE_PATH": f"/no-such-folder/{digest(inputs, layout, packages)[:32]}"}


def statistics_file(work: Work) -> Path:
    return work.root / "ccache-statistics.log"


def count(work: Work) -> None:
    """Puts this run's hits and misses into the job's report. The build system's own small probes are left out.

    A compile that ccache would not keep counts as a miss, and gives a warning.
    """
    tallies = [Tally(statistics_file(lane)) for lane in (work, *work.lanes.values())]
    for tally in tallies:
        tally.update()
    work.result.cache_hits = sum(tally.hits for tally in tallies)
    work.result.cache_misses = sum(tally.objects - tally.hits for tally in tallies)
    calls = sum((tally.outcomes for tally in tallies), Counter[str]())
    for reason in filter(_REFUSAL.fullmatch, +calls):
        said = f"{units.count(calls[reason], 'object')} cannot be cached; ccache says: {reason.replace('_', ' ')}"
        work.run.report(Event("warning", said, work.job.id))
