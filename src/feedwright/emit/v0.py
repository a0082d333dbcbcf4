"""The classic format: meta.yaml and its scripts."""

from feedwright.emit import bash, cmd, meta_yaml
from feedwright.emit.common import Inputs
from feedwright.model.flat import FlatRecipe


def scripts(flat: FlatRecipe, inputs: Inputs) -> dict[str, str]:
    return {"build.sh": bash.render(flat, inputs)} | ({"bld.bat": cmd.render(flat, inputs)} if flat.windows else {})


def render(flat: FlatRecipe, inputs: Inputs) -> dict[str, str]:
    return {"meta.yaml": meta_yaml.render(flat, inputs), **scripts(flat, inputs)}
