"""boa: conda-build with mamba's solver. It needs an older conda-build, so it has its own environment."""

from pathlib import Path

from feedwright.building.engines import stock
from feedwright.building.work import Work
from feedwright.system.processes import Command
from feedwright.system.tools import Tool

# Its conda-build has no option for the package format.
_MAMBABUILD = (
    "import conda_build.config as c; c.conda_pkg_format_default = '2'; from boa.cli.mambabuild import main; main()"
)


class Engine(stock.Engine):
    tool = Tool("boa", ("python 3.11.*", "boa ==0.17.0", "patch"))

    def command(self, work: Work, output: Path, test: bool) -> Command:
        return [self.tool.program("python"), "-c", _MAMBABUILD, *self.arguments(work, output, test)]
