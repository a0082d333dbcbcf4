"""conda-build as it comes, through its command line."""

from pathlib import Path

from feedwright.building.engines.command import CommandEngine
from feedwright.building.work import Work
from feedwright.system.cache import cache_dir
from feedwright.system.processes import Command
from feedwright.system.tools import CONDA_BUILD


class Engine(CommandEngine):
    tool = CONDA_BUILD

    def arguments(self, work: Work, output: Path, test: bool) -> list[str | Path]:
        return [
            work.recipe,
            *("--variant-config-files", work.variant_file, "--croot", work.scratch, "--output-folder", output),
            *("--no-build-id", "--no-anaconda-upload", "--suppress-variables", "--override-channels"),
            *(word for url in self.run.channels(work.job.channels).urls for word in ("--channel", url)),
            *("--cache-dir", cache_dir("conda-sources"), "--zstd-compression-level", str(self.run.compression)),
            *(["--extra-meta", *(f"{key}={text}" for key, text in work.marks.items())] if work.marks else []),
            *([] if test else ["--no-test"]),
        ]

    def command(self, work: Work, output: Path, test: bool) -> Command:
        return [
            self.tool.program("python"),
            "-m",
            "conda",
            "build",
            "--package-format",
            "1" if self.run.forge.makes_tarballs else "2",
            *self.arguments(work, output, test),
        ]
