"""What a PyTorch recipe means in each job, as sets that can be subtracted. conda-build renders, and bash runs."""

import os
import re
import subprocess

from recipe.pytorch_project import script_variables
from support import write

from feedwright.project import skips
from feedwright.project.handwritten import resolve_handwritten

OUR_OWN = ("test.commands", "test.files", "test.skips")
"""The short test commands and their files are written anew, and the skips are compared in a normal form."""
EDITED_BEFORE_THE_COMPILE = [
    "work/setup.py",
    "work/third_party/NNPACK/cmake/DownloadSix.cmake",
    "work/torch/_inductor/cpp_builder.py",
    "work/torch/utils/cpp_extension.py",
    "prefix/lib/cmake/protobuf/protobuf-targets-release.cmake",
]
FROM_ACTIVATION = {
    "CFLAGS": "-pipe -fvisibility-inlines-hidden",
    "CXXFLAGS": "-fvisibility-inlines-hidden -std=c++14 -pipe",
    "LDFLAGS": "-Wl,-z,now -Wl,--as-needed -Wl,-dead_strip_dylibs -Wl,--gc-sections",
    "LDFLAGS_LD": "-dead_strip_dylibs -headerpad_max_install_names",
    "CMAKE_ARGS": "-DCMAKE_FIND_ROOT_PATH=/sysroot -DCMAKE_INSTALL_LIBDIR=lib",
    "CMAKE_LIBRARY_PATH": "/libraries",
}
STOPPING_PYTHON = '#!/bin/sh\n[ -e "$HOME/seen" ] || env -0 > "$HOME/seen"\nexit 1\n'


def exported_at_compile(recipe, job, version, folder, **more):
    """The variables that build.sh has changed when it first calls Python."""
    write(folder, {**dict.fromkeys(EDITED_BEFORE_THE_COMPILE, ""), "prefix/bin/python": STOPPING_PYTHON})
    python = folder / "prefix/bin/python"
    python.chmod(0o755)
    (folder / "seen").unlink(missing_ok=True)
    places = {"HOME": folder, "PREFIX": folder / "prefix", "BUILD_PREFIX": folder / "tools", "SRC_DIR": folder / "work"}
    given = script_variables(job, **places, **FROM_ACTIVATION, RECIPE_DIR=recipe, PYTHON=python, **more)
    given |= {"PKG_NAME": "libtorch", "PKG_VERSION": version, "PATH": f"{python.parent}:{os.defpath}"}
    given |= {"OSTYPE": "darwin" if job.platform.startswith("osx") else "linux-gnu"}
    given = {name: str(value) for name, value in given.items()}
    done = subprocess.run(["bash", "-e", recipe / "build.sh"], env=given, cwd=folder / "work", capture_output=True)
    assert (folder / "seen").exists(), done.stderr.decode()[-3000:]
    seen = dict(one.split("=", 1) for one in (folder / "seen").read_text().split("\0")[:-1])
    return {
        name: " ".join(value.replace(str(folder), "").split())
        for name, value in seen.items()
        if value != given.get(name) and name not in ("_", "PWD", "OLDPWD", "SHLVL")
    }


def _output_facts(output):
    yield "package", f"{output.version} {output.build_string} {output.build_number}"
    for path, facts in output.lists.items():
        yield from ((path, " ".join(fact.value.split())) for fact in facts if path not in OUR_OWN)
    for command in (fact.value for fact in output.lists.get("test.commands", ()) if "pytest " in fact.value):
        yield from (("pytest files", name) for name in re.findall(r"test/[\w/]+\.py", command))
        for skip in (one for whole in skips.skips_of(command) for one in skips.alternatives(whole)):
            if "dummy_" not in skip:  # a list that may be empty starts with a name that no test has
                yield "pytest skips", " and ".join(sorted(skip.split(" and ")))


def facts_by_job(recipe, jobs, folder):
    """Each fact is (whose, kind, value)."""
    found = {}
    for resolved in resolve_handwritten(recipe, jobs):
        job, [source] = resolved.job, resolved.sources
        facts = {(f"{one.name} {one.python}", *fact) for one in resolved.outputs for fact in _output_facts(one)}
        inherited = [patch.name for patch in source.patches if not patch.name.startswith("../")]
        facts.add(("source", "patches", " ".join(re.sub(r"^inherited/[^/]+/", "", name) for name in inherited)))
        facts.add(("source", "archive", f"{source.urls} {source.sha256}"))
        if not job.platform.startswith("win"):  # test_windows.py compares bld.bat, under Wine
            # No machine has this many cores, so the count does not depend on where the test runs.
            exported = exported_at_compile(recipe, job, resolved.outputs[0].version, folder, CPU_COUNT=5000)
            facts |= {("build.sh", "environment", f"{name}={value}") for name, value in exported.items()}
        found[job.id] = facts
    return found
