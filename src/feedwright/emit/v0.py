"""The classic format: meta.yaml and its scripts."""

from feedwright.emit import bash, cmd, meta_yaml
from feedwright.emit.common import Inputs
from feedwright.model.flat import FlatRecipe


def scripts(flat: FlatRecipe, inputs: Inputs, batch_file: str = "bld.bat") -> dict[str, str]:
    for_windows = {batch_file: cmd.render(flat, inputs, batch_file)} if flat.windows else {}
    return {"build.sh": bash.render(flat, inputs), **for_windows}


def render(flat: FlatRecipe, inputs: Inputs) -> dict[str, str]:
    return {"meta.yaml": meta_yaml.render(flat, inputs), **scripts(flat, inputs)}
