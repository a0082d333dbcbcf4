"""Whether the run dependencies and the libraries that the binaries need agree."""

import re
from posixpath import basename

from feedwright.auditing.known_libraries import (
    DESKTOP,
    DRIVER,
    OPENMP,
    OPENMP_PACKAGES,
    is_system_library,
    stem,
    usual_provider,
)
from feedwright.auditing.listings import unpacked_listing
from feedwright.auditing.rules.case import PUBLIC, Case, Findings, finding, rule, some
from feedwright.system.packages import spec_name

_SYSTEM_REPACKAGED = re.compile(r".+-(?:conda|cos\d|el\d)-\w+|cdt\(.*")
_COMPILERS = re.compile(r"(?:lib)?(?:gcc|gxx|gfortran|clang|flang|dpcpp|intel-cmplr|m2w64-gcc|vc\d+_runtime).*")
_IMPLICIT = re.compile(r"python|lib(?:gcc|stdcxx|cxx|gfortran|c?blas|lapack).*|vc.*|ucrt|.*openmp.*|libgomp")


@rule("missing-library", needs_dependencies=True)
def missing_library(case: Case) -> Findings:
    recipe = case.package.recipe
    optional = {spec_name(spec).removeprefix("lib") for spec in case.package.index.constrains}
    for library, users in case.users.items():
        if is_system_library(library, case.system) or _is_provided(case, library, users):
            continue
        if DRIVER.fullmatch(basename(library)):
            # No package can hold the driver. A plug-in is opened only on demand.
            users = [user for user in users if PUBLIC.fullmatch(user) and "__cuda" not in case.depends]
            users = [user for user in users if stem(user) != "caffe2_nvrtc"]
        if not (users := [user for user in users if not recipe.allows_missing(library, user)]):
            continue
        message = f"no run dependency provides {library}, which is needed by {some(users)}"
        if DESKTOP.fullmatch(library):
            yield finding("warning", f"{message}; the user's desktop must", users[0], "depend on its conda package")
        elif stem(library) in optional and all("site-packages/" in user for user in users):
            yield finding(
                "warning", f"{message}; it is only constrained", users[0], "depend on it, unless it is optional"
            )
        elif provider := _provider(case, library):
            yield finding("error", f"{message}; {provider} would", users[0], f"add {provider} to the run requirements")
        elif any(_SYSTEM_REPACKAGED.fullmatch(words[0]) for words in recipe.requirements("build")):
            fix = "the recipe builds against a distribution's libraries; depend on conda packages instead"
            yield finding("warning", f"{message}; the user's system must", users[0], fix)
        else:
            fix = "depend on the package that holds it, or list it under missing_dso_allowlist if the system does"
            yield finding("error", message, users[0], fix)


def _is_provided(case: Case, library: str, users: list[str]) -> bool:
    if library.startswith("/"):  # the loader tries that path alone
        rewritten = (case.package.placeholders.get(user) for user in users)
        if not all(prefix and library.startswith(prefix) for prefix in rewritten):
            return False
    name = basename(library)
    if case.environment.providers(name):
        return True
    # Frameworks and some plug-ins have no suffix.
    return any(
        path.endswith(f"/{name}") and "/stubs/" not in path for x in case.environment.listings for path in x.paths
    )


def _provider(case: Case, library: str) -> str | None:
    name = basename(library).lower()
    for sibling in case.environment.unrelated_siblings:
        if name in sibling.libraries:
            return sibling.name
    if usual := usual_provider(library):
        return usual
    host = case.package.recipe.requirements("host")
    for words in host:
        if len(words) == 3 and (listing := unpacked_listing(*words)) and name in listing.libraries:
            return listing.name
    return next((words[0] for words in host if words[0].removeprefix("lib") == stem(library)), None)


@rule("unused-dependency", needs_dependencies=True)
def unused_dependency(case: Case) -> Findings:
    needed = {basename(library).lower() for library in case.users}
    unused = [
        listing.name
        for listing in case.environment.dependencies
        # A range that ends in a0 is what a host package exports; the rest were asked for by hand.
        if any(spec.endswith("a0") for spec in case.depends.get(listing.name, ()))
        and not _IMPLICIT.fullmatch(listing.name)
        and listing.libraries
        and needed.isdisjoint(listing.libraries)
        and not ({"bin", "Scripts"} & listing.folders or listing.python_files)
    ]
    if unused and case.binaries:
        yield finding(
            "warning",
            f"no binary needs a library of these run dependencies: {some(unused, 12)}",
            fix="unless they are loaded by name at run time, list them under ignore_run_exports",
        )


@rule("bundled-openmp")
def bundled_openmp(case: Case) -> Findings:
    name = case.package.index.name
    if name in OPENMP_PACKAGES or _COMPILERS.fullmatch(name):
        return
    # A link, such as libgomp.so.1 to libomp.so, is no second runtime.
    bundled = [path for path in case.binaries if OPENMP.fullmatch(basename(path))]
    direct = OPENMP_PACKAGES & case.depends.keys()
    indirect = OPENMP_PACKAGES & {listing.name for listing in case.environment.dependencies}
    if bundled and (direct or indirect):
        yield finding(
            "error" if direct else "warning",
            f"it bundles the OpenMP runtime {some(bundled)} and depends on another, from {some(direct or indirect)};"
            " two in one process can crash or hang",
            bundled[0],
            "delete the bundled copy",
        )
