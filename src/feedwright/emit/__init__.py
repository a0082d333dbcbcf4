"""Recipe formats. Each module named here has `render(flat, inputs)`, which returns the text of its files by name."""

FORMATS = {"v0": "feedwright.emit.v0", "v1": "feedwright.emit.v1"}
RECIPE_FILES = {"v0": "meta.yaml", "v1": "recipe.yaml"}
"""The file of each format that owns the version, the build number and the source."""
SCRIPT_VARIABLES = {"version": "PKG_VERSION", "build_number": "PKG_BUILDNUM", "hash": "PKG_HASH", "python": "CONDA_PY"}
"""A script finds each of the values that every format knows in one of these variables."""
