"""Real feedstocks, made at run time from a published package's recipe and the project's source distribution.

The recipe is left as it was published. This file needs no pytest, so that a benchmark can import it.
"""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen

from pip._internal.commands import create_command
from ruamel.yaml import YAML

from feedwright.building.staging.given_source import as_folder
from feedwright.project.published import recipe_of
from feedwright.system.cache import cache_dir
from feedwright.system.downloads import download, published_package
from feedwright.system.environments import on_path
from feedwright.system.packages import members, package_index, read_paths
from feedwright.system.tools import PATCHELF

PYTHONS = {
    "3.11": "3.11.* *_cpython",
    "3.12": "3.12.* *_cpython",
    "3.13": "3.13.* *_cp313",
}
VARIANT_FILE = ".ci_support/linux_64_.yaml"
VARIANT_RECORDS = ("variant_config.yaml", "conda_build_config.yaml")
"""Where rattler-build and conda-build, in this order, note the variant that a package was built with."""
_RUN_EXPORTS = "info/run_exports.json"


@dataclass(frozen=True, kw_only=True)
class Feedstock:
    name: str
    build_system: str
    package: tuple[str, str]
    """The file name and sha256 of a published linux-64 package, which holds the recipe."""
    sdist: tuple[str, str]
    """The file name and sha256 of the source distribution."""
    rearrange: Callable[[Path], None] | None = None
    """Gives the unpacked source distribution the layout of the archive that the recipe names."""
    edited: str
    """The benchmark edits this file of the source."""
    packages: int = len(PYTHONS)
    """How many a build makes."""

    def published(self):
        return published_package("linux-64", *self.package)

    def make(self, folder):
        """Writes the feedstock, with one job for all the Pythons, and the source. Returns the two folders."""
        project, source = folder / f"{self.name}-feedstock", folder / "source"
        recipe = shutil.copytree(recipe_of(self.published()), project / "recipe")
        yaml = YAML(typ="safe")
        yaml.default_flow_style = False
        record = next(recipe / name for name in VARIANT_RECORDS if (recipe / name).exists())
        variant = yaml.load(record)
        variant.pop("zip_keys", None)  # it names keys that the record leaves out
        record.unlink()
        (recipe / "rendered_recipe.yaml").unlink(missing_ok=True)
        (project / ".ci_support").mkdir()
        listed = {key: value if isinstance(value, list | dict) else [value] for key, value in variant.items()}
        yaml.dump(listed | {"python": list(PYTHONS.values())}, project / VARIANT_FILE)
        shutil.copytree(as_folder(source_distribution(*self.sdist)), source, symlinks=True)
        if self.rearrange:
            self.rearrange(source)
        return project, source


def source_distribution(file_name, sha256):
    """Downloads it from pip's index. `pip download` would run its build backend, which may need all of PyTorch."""
    if (kept := cache_dir("downloads") / sha256 / file_name).exists():
        return kept
    index = create_command("download").parse_args([])[0].index_url
    page = f"{index.rstrip('/')}/{file_name.rpartition('-')[0].replace('_', '-')}/"
    with urlopen(page) as response:
        link = re.search(rf'href="([^"#]*{re.escape(file_name)})', response.read().decode())[1]
    return download([urljoin(page, link)], sha256)


def build_with_stock_tool(feedstock, project, source, output):
    """Returns the packages' files."""
    if (project / "recipe/meta.yaml").exists():
        options = ["--engine", "conda-build-stock", "--source", source, "--output", output]
        subprocess.run([sys.executable, "-m", "feedwright", "-C", project, "build", *options], check=True)
        return list(output.glob("*/*.conda"))
    return build_with_stock_rattler_build(with_local_source(project, source, output), project / VARIANT_FILE, output)


def with_local_source(project, source, folder):
    """Returns a copy of the project's recipe.yaml, in `folder`, that builds this source."""
    yaml, recipe = YAML(), shutil.copytree(project / "recipe", folder / "recipe") / "recipe.yaml"
    content = yaml.load(recipe)
    [given] = content["source"] if isinstance(content["source"], list) else [content["source"]]
    content["source"] = {"path": str(source), "patches": given.get("patches", [])}
    yaml.dump(content, recipe)
    return recipe


def stock_rattler_build_command(recipe, variants, output, **options):
    """py-rattler-build's `build_recipes` is the program's own code, and newer than the program on the channel."""
    options |= {"recipes": [str(recipe)], "variant_config": [str(variants)], "output_dir": str(output)}
    return [sys.executable, "-Wignore", "-c", f"import rattler_build; rattler_build.build_recipes(**{options!r})"]


def build_with_stock_rattler_build(recipe, variants, output, **options):
    variables = on_path(PATCHELF.ensure()) | {"RATTLER_CACHE_DIR": str(cache_dir("rattler-build"))}
    subprocess.run(stock_rattler_build_command(recipe, variants, output, **options), check=True, env=variables)
    return list(output.glob("*/*.conda"))


def described(packages):
    """What each package installs, needs and exports, by its file name."""
    found = {}
    for package in packages:
        index = package_index(package)
        exports = [json.loads(one.read_whole()) for one in members(package, ("info",)) if one.path == _RUN_EXPORTS]
        found[package.name] = {
            # pycairo ships a font cache that is named by a digest of the folder it was built in.
            "files": sorted(re.sub(r"\b[0-9a-f]{32}\b", "DIGEST", entry.path) for entry in read_paths(package)),
            "depends": sorted(index.depends),
            "constrains": sorted(index.constrains),
            "run_exports": exports,
        }
    return found


def _sentencepiece_repository(source):
    """The source distribution is the repository's python/ folder, with the C++ library inside it."""
    python = source.rename(source.with_name("python"))
    (python / "sentencepiece").rename(source)
    python = python.rename(source / "python")
    shutil.copytree(python / "src/sentencepiece/package_data", source / "data")
    shutil.copy(python / "test/botchan.txt", source / "data")


QUICKEST = Feedstock(
    name="python-xxhash",
    edited="src/_xxhash.c",
    build_system="setuptools",
    package=(
        "python-xxhash-3.7.0-py312h4b96c75_1.conda",
        "b201168ae81a087a150d0762943cda63a618a713588efe34baf0998110e3670a",
    ),
    sdist=("xxhash-3.7.0.tar.gz", "6cc4eefbb542a5d6ffd6d70ea9c502957c925e800f998c5630ecc809d6702bae"),
)
FEEDSTOCKS = (
    QUICKEST,
    Feedstock(
        name="pycairo",
        edited="cairo/matrix.c",
        build_system="Meson",
        package=(
            "pycairo-1.29.2-py313h0e1c009_0.conda",
            "8d89a2557429d0c369a4e7f696df891cd3bdc08fe2f00e607572cb585edeea6a",
        ),
        sdist=("pycairo-1.29.2.tar.gz", "3e69fff74fe64f5ba2dfa31f67c6bdf26413342574047437d2ac520d35e9a489"),
    ),
    Feedstock(
        name="ujson",
        edited="src/ujson/decode.c",
        build_system="setuptools",
        package=(
            "ujson-6.0.0-py312h80505a6_0.conda",
            "4f0813a186173f14f16e3ef5032f2da8f9225342ca7f9c0d2cc099f99800bc61",
        ),
        sdist=("ujson-6.0.0.tar.gz", "80e23393feb707582e0ad495c397a4477b646d08094d2df64f7316f9fafd8aae"),
    ),
    Feedstock(
        name="cvxopt",
        edited="src/C/dense.c",
        build_system="setuptools",
        package=(
            "cvxopt-1.3.3-py313hcf15fe6_1.conda",
            "3d689cbd344b55985f09e43f8500a0326f9a195384e06077ab02e87ecc709a98",
        ),
        sdist=("cvxopt-1.3.3.tar.gz", "8059cef41f1f115c87bc9b75fec9f86db95e7f0afcf03a52d619ba433e443bcb"),
    ),
    Feedstock(
        name="spglib",
        edited="src/niggli.c",
        build_system="CMake with Fortran, then scikit-build-core",
        package=(
            "spglib-2.7.0-py313h12dc443_2.conda",
            "f863a79864316d08ec4577a3d3346ba37846e7a51ffb6872f98d432bd9d61699",
        ),
        sdist=("spglib-2.7.0.tar.gz", "c40907a42c9dc45572f46740bf95412f84fb0eda30267e31665d104a4bde6627"),
    ),
    Feedstock(
        name="sentencepiece",
        edited="src/normalizer.cc",
        build_system="CMake, then setuptools",
        package=(
            "sentencepiece-0.2.1-h074af39_4.conda",
            "750bb33e7c004bcbc571edb1ee900ef3ecadce57e5c59790cdfb93469bbbbecd",
        ),
        sdist=("sentencepiece-0.2.1.tar.gz", "8138cec27c2f2282f4a34d9a016e3374cd40e5c6e9cb335063db66a0a3b71fad"),
        rearrange=_sentencepiece_repository,
        packages=2 + 2 * len(PYTHONS),
    ),
    Feedstock(
        name="pytorch_spline_conv",
        edited="csrc/version.cpp",
        build_system="a torch extension",
        package=(
            "pytorch_spline_conv-1.2.2-cpu_py311h23cb2b1_10.conda",
            "2814afac5ab3a3eb2b9513e335e26c2343e30b96010f43241998b91c821ba521",
        ),
        sdist=("torch_spline_conv-1.2.2.tar.gz", "ed45a81da29f774665dbdd4709d7e534cdf16d2e7006dbd06957f35bd09661b2"),
    ),
)
