"""The driver and the embedded GPU code."""

import re
from posixpath import basename

from feedwright.auditing.formats.binary import GpuTarget
from feedwright.auditing.known_libraries import DRIVER
from feedwright.auditing.rules.case import Case, Findings, finding, rule, some
from feedwright.errors import InputError
from feedwright.model.archs import parse_archs

# libcaffe2_nvrtc exists to keep the driver out of these: it is opened only once a GPU is used.
_LOADED_ON_IMPORT = r"(?:lib)?(?:{torch}|c10)(?:_(?:cpu|cuda|python|global_deps))?\.(?:so|dll)[.\d]*"
_GPU_CORE = r"(?:lib)?{torch}_cuda\.(?:so|dll)"
_EXPORTED_LIST = re.compile(r"""CF_TORCH_CUDA_ARCH_LIST=["']?(\d[\w.;+ ]*)""")
_ADDED_BY_PYTORCH = {GpuTarget(89), GpuTarget(90, "a"), GpuTarget(100, "a"), GpuTarget(100, "f")}
_ADDED_BY_PYTORCH |= {GpuTarget(103, "a"), GpuTarget(110, "a"), GpuTarget(120, "a"), GpuTarget(121, "a")}


@rule("driver-needed-on-import")
def driver_needed_on_import(case: Case) -> Findings:
    by_name = {basename(path).lower(): path for path in case.binaries}
    loaded = [path for name, path in by_name.items() if re.fullmatch(_LOADED_ON_IMPORT.format(torch=case.torch), name)]
    loaded += [path for path in case.binaries if re.search(rf"/{case.torch}/_C\.[^/]+$", path)]
    for path in loaded:
        for library in case.binaries[path].needed:
            if DRIVER.fullmatch(library):
                yield finding(
                    "error",
                    f"{path} needs {library}, so the import fails on a machine with no GPU driver",
                    path,
                    "open the driver when it is first used; missing_dso_allowlist only hides this",
                )
            elif (next_one := by_name.get(basename(library).lower())) and next_one not in loaded:
                loaded.append(next_one)


@rule("gpu-code")
def gpu_code(case: Case) -> Findings:
    cores = [path for path in case.binaries if re.fullmatch(_GPU_CORE.format(torch=case.torch), basename(path))]
    holders = [path for path, binary in case.binaries.items() if binary.gpu_code or path in cores]
    if not holders or not (listed := case.expected.cuda_archs or _listed_by_package(case)):
        return
    try:
        archs = parse_archs(listed)
    except InputError as error:
        yield finding("warning", f"the activation script's architecture list cannot be checked: {error.message}")
        return
    wanted = {GpuTarget(10 * arch.major + arch.minor, arch.suffix) for arch in archs}
    wanted |= {GpuTarget(10 * arch.major + arch.minor, arch.suffix, ptx=True) for arch in archs if arch.ptx}
    # The core must be whole by itself. Elsewhere a small library may well serve only some GPUs.
    judged, added = (cores, _ADDED_BY_PYTORCH) if cores else (holders, set())
    found = {target for path in judged for target in case.binaries[path].gpu_code}
    fix = "see that the list reaches nvcc, and that no cached objects were built for another"
    if missing := wanted - found:
        held = _named(found) or "none"
        message = (
            f"the architecture list is {listed}, but {some(judged)} has no code for {_named(missing)}; it has {held}"
        )
        yield finding("error", message, judged[0], fix)
    elif extra := {target for target in found - wanted if target._replace(ptx=False) not in added}:
        message = f"the architecture list is {listed}, but {some(judged)} also has code for {_named(extra)}"
        yield finding("warning", message, judged[0], fix)


def _listed_by_package(case: Case) -> str:
    for package in (case.package, *case.environment.siblings):
        for path, text in package.texts.items():
            if path.startswith("etc/conda/activate.d/") and (found := _EXPORTED_LIST.search(text)):
                return found[1].strip()
    return ""


def _named(targets: set[GpuTarget]) -> str:
    return ", ".join(map(str, sorted(targets)))
