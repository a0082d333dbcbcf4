"""boa: conda-build with mamba's solver. It needs an older conda-build, so it has its own environment."""

from pathlib import Path

from feedwright.building.engines import stock
from feedwright.building.work import Work
from feedwright.world.processes import Command
from feedwright.world.tools import Tool


class Engine(stock.Engine):
    tool = Tool("boa", ("python 3.11.*", "boa ==0.17.0", "patch"))

    def environment(self, work: Work) -> dict[str, str]:
        """Its conda-build takes the package format from a settings file only."""
        variables = super().environment(work)
        condarc = work.scratch.with_name("boa-condarc")
        condarc.write_text(Path(variables["CONDARC"]).read_text() + "conda_build:\n  pkg_format: '2'\n")
        return variables | {"CONDARC": str(condarc)}

    def command(self, work: Work, output: Path, test: bool) -> Command:
        return [self.tool.program("python"), "-m", "conda", "mambabuild", *self.arguments(work, output, test)]
