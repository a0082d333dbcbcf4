"""The classic format: meta.yaml and its scripts."""

from feedwright.emit import bash, cmd, meta_yaml
from feedwright.emit.common import Inputs
from feedwright.model.flat import FlatRecipe


def render(flat: FlatRecipe, inputs: Inputs) -> dict[str, str]:
    texts = {"meta.yaml": meta_yaml.render(flat, inputs), "build.sh": bash.render(flat, inputs)}
    return texts | ({"bld.bat": cmd.render(flat, inputs)} if flat.windows else {})
