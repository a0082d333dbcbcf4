"""PyTorch's recipe as a model and as conda-forge wrote it, grown ten times in one way or another."""

import random
import re
import sys
from pathlib import Path

from feedwright.patches.recipe import Listed
from feedwright.patches.series import merged
from feedwright.patchfiles.parse import parse
from feedwright.patchfiles.placing import as_written

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from checks.check_support import copy_feedstock, copy_model, plant
from support import published

SIZES = ("as it is", "10x jobs", "10x lists")
"""Its lists are those of requirements, test skips and patches."""
REQUIREMENTS, SKIPS, PATCHES = range(540), range(1200), range(234)


def _more_patches(folder: Path) -> list[str]:
    names = [f"patches/{number + 100:04}-More.patch" for number in PATCHES]
    for number, name in enumerate(names):
        file = f"more/file{number}.txt"
        (folder / name).write_text(f"--- a/{file}\n+++ b/{file}\n@@ -301,3 +301,3 @@\n a\n-old\n+new\n z\n")
    return names


def model(folder: Path, size: str) -> Path:
    file = copy_model(folder) / "recipe/model.py"
    if size == "10x jobs":
        with (folder / "conda_build_config.yaml").open("a") as variants:
            variants.write("flavour:\n" + "".join(f"  - f{number}\n" for number in range(10)))
        plant(file, "\nhost = [", '\nhost = [when(key("flavour").is_("f0"), "extra"),')
    elif size == "10x lists":
        plant(file, "\nhost = [", f'\nhost = [[when(linux, f"package{{n}}") for n in {REQUIREMENTS}],')
        plant(folder / "recipe/skips.py", "everywhere = [", f'everywhere = [[f"test_more{{n}}" for n in {SKIPS}],')
        last = '        Patch(\n            "patches_submodules/'
        plant(file, last, "".join(f'        Patch("{name}"),\n' for name in _more_patches(folder)) + last)
    return folder


def feedstock(folder: Path, size: str) -> Path:
    file = copy_feedstock(folder) / "recipe/meta.yaml"
    text, host = file.read_text(), r"(?m)^( +)- zlib$"
    if size == "10x jobs":
        for path in folder.glob(".ci_support/*.yaml"):
            path.write_text(f"{path.read_text()}flavour:\n" + "".join(f"- f{number}\n" for number in range(10)))
        text = re.sub(host, r'\g<0>\n\1- extra  # [flavour == "f0"]', text)
    elif size == "10x lists":
        text = re.sub(host, r"\g<0>" + "".join(rf"\n\1- package{n}  # [linux]" for n in REQUIREMENTS), text)
        skips = "".join(f'        {{% set skips = skips ~ " or test_more{n}" %}}\n' for n in SKIPS)
        text = text.replace("        # minor tolerance", f"{skips}        # minor tolerance")
        listed = "".join(rf"\n\1- {name}" for name in _more_patches(file.parent))
        text = re.sub(r"(?m)^( +)- patches/0001-.*$", rf"\g<0>{listed}", text)
    file.write_text(text)
    return folder


def packages() -> list[Path]:
    return [published("libtorch-2.13.0"), published("pytorch-2.13.0")]


def patched_files(tree: Path, listed: Listed) -> Path:
    """A stand-in for the source: each file that a patch touches holds its hunks' lines amid filler."""
    chance = random.Random(0)
    for patch in merged(listed.series):
        for change in as_written(parse(Path(patch.file).read_bytes()).changes):
            (tree / change.old).parent.mkdir(parents=True, exist_ok=True)
            with (tree / change.old).open("ab") as file:
                for hunk in change.hunks:
                    file.write(b"".join(b"# %d\n" % chance.getrandbits(64) for _ in range(300)))
                    file.write(b"".join(hunk.side(b"-")))
    return tree
