"""Finds where the folders of patches_submodules/ are in the source tree."""

import re
from collections.abc import Iterable, Mapping

from feedwright.patchfiles.diffs import to_text
from feedwright.patchfiles.trees import Tree

MAIN_FOLDER, SUBMODULE_FOLDER = "patches", "patches_submodules"


def submodule_of(patch_name: str) -> str:
    """Returns the NAME in `patches_submodules/NAME/...`, or nothing for a patch of the main series."""
    found = re.search(rf"(?:^|/){SUBMODULE_FOLDER}/([^/]+)/", patch_name)
    return found[1] if found else ""


class Submodules:
    """A model's word comes first, then `.gitmodules`, then the usual places."""

    def __init__(self, tree: Tree, declared: Mapping[str, str]) -> None:
        self._tree = tree
        self._declared = {name: path.strip("/") for name, path in declared.items()}
        listing = tree.read(".gitmodules")
        found = re.findall(r"^\s*path\s*=(.+)$", to_text(listing.data) if listing else "", re.MULTILINE)
        self._listed = [path.strip().strip('"/') for path in found]

    def learn(self, name: str, patched: Iterable[str]) -> None:
        """Takes the place of a submodule that is not known yet from the paths of a patch that applied."""
        for path in patched:
            before, found, _ = f"/{path}".partition(f"/{name}/")
            if found and not self.paths_of(name):
                self._declared[name] = f"{before}/{name}".lstrip("/")

    def paths_of(self, name: str) -> list[str]:
        """Returns the places where a submodule may be, the likeliest first."""
        if name in self._declared:
            return [self._declared[name]]
        listed = [path for path in self._listed if name in path.split("/")]
        usual = [path for path in (f"third_party/{name}", f"third_party/{name}/{name}") if self._tree.is_folder(path)]
        return sorted(listed, key=lambda path: not path.endswith(f"/{name}")) or usual

    def owner_of(self, path: str, in_use: Iterable[str] = ()) -> str:
        """Returns the folder name for the submodule that holds a path, if any. It prefers the names in use."""
        known = [(name, place) for name in (*self._declared, *in_use) for place in self.paths_of(name)]
        known += [(place.rpartition("/")[2], place) for place in self._listed]
        return next((name for name, place in known if path.startswith(f"{place}/")), "")
