"""The managed compiler cache. It is what makes every object survive an edit, a failure and a change of variant."""

import os
import re
import shlex
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from feedwright.building.storage import cache_limit
from feedwright.building.work import Work
from feedwright.world.cache import cache_dir, work_dir
from feedwright.world.files import digest, replacing
from feedwright.world.tools import COMPILER_CACHE

if TYPE_CHECKING:
    from rattler import RepoDataRecord

REMOTE_VARIABLE = "FEEDWRIGHT_CCACHE_REMOTE"
_COMPILERS = re.compile(r"(gcc|gxx|binutils)_impl_.*|(lib)?clang.*|libllvm.*|cuda-(nvcc|nvvm|crt).*|vs20\d\d.*")
_LAUNCHER = """#!/bin/bash
# MKL's activation names a folder that the command names too. That changes nothing, but makes ccache preprocess.
for name in CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH; do
  [[ -z "${!name-}" || " $* " != *" -isystem ${!name} "* ]] || unset "${name}"
done
# nvcc reads flags from the environment, and ccache does not know that.
if [[ "$0" == *-nvcc ]]; then
  flags="${NVCC_PREPEND_FLAGS-} ${NVCC_APPEND_FLAGS-} ${NVCC_CCBIN-}"
  CCACHE_NAMESPACE="${CCACHE_NAMESPACE} ${flags//"${CCACHE_BASEDIR}"/}"
fi
exec %s "$@"
"""


def variables(work: Work, tools: Sequence["RepoDataRecord"]) -> dict[str, str]:
    """For a script whose build environment holds `tools`. CMake reads the launchers from the environment."""
    program = work.run.tools[COMPILER_CACHE.name].program(COMPILER_CACHE.name)
    launchers = [f"CMAKE_{language}_COMPILER_LAUNCHER" for language in ("C", "CXX", "OBJC", "OBJCXX", "CUDA")]
    size = f"{cache_limit() * 2 // 5 // 10**6}M"
    if sys.platform == "win32":
        stored = {"SCCACHE_DIR": str(cache_dir("objects")), "SCCACHE_CACHE_SIZE": size}
        return dict.fromkeys(launchers, str(program)) | stored
    launcher, cuda_launcher = work.root / "ccache", work.root / "ccache-nvcc"
    script = _LAUNCHER % shlex.quote(str(program))
    for path in (launcher, cuda_launcher):
        with replacing(path) as draft:
            draft.write_text(script, encoding="utf-8")
            draft.chmod(0o755)
    return {
        **dict.fromkeys(launchers, str(launcher)),
        "CMAKE_CUDA_COMPILER_LAUNCHER": str(cuda_launcher),
        "CCACHE_DIR": str(cache_dir("objects")),
        "CCACHE_CONFIGPATH": os.devnull,
        "CCACHE_MAXSIZE": size,
        "CCACHE_BASEDIR": str(work_dir() / work.root.name),
        # The driver's content alone would miss a change in the programs behind it.
        "CCACHE_COMPILERCHECK": "content",
        "CCACHE_NAMESPACE": digest(sorted(r.sha256 or b"" for r in tools if _COMPILERS.fullmatch(r.name.normalized)))[
            :16
        ],
        "CCACHE_STATSLOG": str(statistics_file(work)),
        **({"CCACHE_REMOTE_STORAGE": remote} if (remote := os.environ.get(REMOTE_VARIABLE)) else {}),
    }


def statistics_file(work: Work) -> Path:
    return work.root / "ccache-statistics.log"


def count(work: Work) -> None:
    """Puts this run's hits and misses into the job's report. CMake's own small probes are left out."""
    counted: Counter[str] = Counter()
    if statistics_file(work).exists():
        with statistics_file(work).open(errors="replace") as lines:
            probe = False
            for line in lines:
                probe = (
                    bool(re.search(r"CMakeScratch|CMakeTmp|/Modules/|CMakeFiles/_?CMake", line))
                    if line[0] == "#"
                    else probe
                )
                counted[line.strip()] += line[0] != "#" and not probe
    work.result.cache_hits = counted["direct_cache_hit"] + counted["preprocessed_cache_hit"]
    work.result.cache_misses = counted["cache_miss"]
