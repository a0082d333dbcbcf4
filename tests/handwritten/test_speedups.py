import subprocess
from importlib.resources import files

from handwritten.feedstock import feedstock

from feedwright.system.conda_build import engine_environment
from feedwright.system.tools import CONDA_BUILD

RENDER = """
import runpy, sys
from conda_build import api
if sys.argv[1:]:
    runpy.run_path(sys.argv[1])["apply"]()
for meta, _, _ in api.render(
    "recipe", variant_config_files=[".ci_support/linux_64_cuda.yaml"], bypass_env_check=True, finalize=False,
    verbose=False, croot="root", set_build_id=False,
):
    print(meta.dist(), sorted(meta.get_hash_contents().items()), meta.meta["requirements"], meta.meta.get("test"))
"""


def test_conda_build_gives_the_same_packages_and_hashes_with_them(tmp_path):
    def rendered(*speedups):
        command = [CONDA_BUILD.program("python"), "-c", RENDER, *speedups]
        return subprocess.check_output(command, cwd=tmp_path, env=engine_environment(), text=True)

    feedstock(tmp_path)
    stock = rendered()
    assert stock.count("pytorch-1.2.0-py3") == 2
    assert rendered(files("feedwright.adapter") / "speedups.py") == stock
