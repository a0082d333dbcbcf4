"""The two workers of the tuned engine, one for each recipe format. Both ask a Session the same questions."""

import sys
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from feedwright.building.engines.tuned.outputs import Finalized
from feedwright.building.engines.tuned.solver import Solver
from feedwright.building.engines.tuned.v1_requirements import Requirements
from feedwright.building.work import Work
from feedwright.errors import BuildError
from feedwright.project.v1_render import job_request
from feedwright.system.cache import cache_dir
from feedwright.system.channels import parse_spec, without_credentials
from feedwright.system.conda_build import adapter_command, own_adapter_command
from feedwright.system.files import read_text
from feedwright.system.machine import native_platform
from feedwright.system.packages import package_index
from feedwright.system.tools import CONDA_BUILD, PATCHELF


class Worker(ABC):
    name: str
    recipe_file: str

    def __init__(self, work: Work, solver: Solver) -> None:
        self._work = work

    @abstractmethod
    def command(self) -> list[str]:
        """Returns what starts it."""

    def settings(self, work: Work) -> dict[str, Any]:
        return {"recipe": str(work.recipe), "tarballs": work.run.forge.makes_tarballs, "tag": work.run.options.tag}

    @abstractmethod
    def finalize(self, one: Finalized, top: Finalized, title: str) -> None:
        """Adds what the worker has left out of its plan. All that is built earlier is known to the solver by now."""

    def confirm(self, one: Finalized, package: Path) -> None:  # noqa: B027
        """Raises if the package is not what was planned."""


class CondaBuild(Worker):
    name, recipe_file = "conda-build", "meta.yaml"

    def command(self) -> list[str]:
        return adapter_command("build", tool=self._work.run.tools[CONDA_BUILD.name])

    def settings(self, work: Work) -> dict[str, Any]:
        config = {
            "croot": str(work.scratch),
            "output_folder": str(work.scratch / "made"),
            "cache_dir": str(work.scratch / "sources"),
            "variant_config_files": [str(work.variant_file)],
            "ignore_system_variants": True,
            "channel_urls": list(work.job.channels),
            "zstd_compression_level": work.run.compression,
            "extra_meta": work.marks,
            **dict.fromkeys(("set_build_id", "anaconda_upload", "locking"), False),
            **dict.fromkeys(("skip_existing", "suppress_variables", "no_rewrite_stdout_env"), True),
        }
        if any(source.git_url for source in work.resolved.sources):
            config["cache_dir"] = str(cache_dir("conda-sources", work.root.name))
        return super().settings(work) | {"config": config}

    def finalize(self, one: Finalized, top: Finalized, title: str) -> None:
        """conda-build leaves out nothing."""


class RattlerBuild(Worker):
    name, recipe_file = "rattler-build", "recipe.yaml"

    def __init__(self, work: Work, solver: Solver) -> None:
        super().__init__(work, solver)
        self.requirements = Requirements(work, solver)

    def command(self) -> list[str]:
        return own_adapter_command("v1_build")

    def settings(self, work: Work) -> dict[str, Any]:
        # rattler-build knows an archive by its address and checksum, so without the latter it would keep an old one.
        is_pinned = all(source.git_url or (source.urls and source.sha256) for source in work.resolved.sources)
        return super().settings(work) | {
            "job": job_request(work.job, read_text(work.recipe / self.recipe_file)),
            "native": native_platform(),
            "scratch": str(work.scratch),
            "sources": str(cache_dir("conda-sources", self.name)) if is_pinned else "",
            "programs": [str(work.run.tools[PATCHELF.name].program(PATCHELF.name))] if sys.platform == "linux" else [],
            "variables": work.virtual_overrides,
            "channels": [without_credentials(url).rstrip("/") for url in work.run.channels(work.job.channels).urls],
            "compression": work.run.compression,
            "marks": work.marks,
        }

    def finalize(self, one: Finalized, top: Finalized, title: str) -> None:
        self.requirements.finalize(one, top, title)

    def confirm(self, one: Finalized, package: Path) -> None:
        """Its tests and the packages that are built on it were solved with the planned requirements."""
        planned, made = (
            {str(parse_spec(spec)).removesuffix(" *") for spec in (*index.depends, *index.constrains)}
            for index in (one.index, package_index(package))
        )
        if differing := sorted(planned ^ made):
            said = f"{package.name} does not have the requirements that were worked out for it"
            raise BuildError(said, details=differing, hint="this is a fault of feedwright; add --engine rattler-build")


def worker_of(work: Work, solver: Solver) -> Worker:
    return (RattlerBuild if work.run.options.format == "v1" else CondaBuild)(work, solver)
