"""Recipe formats. Each module named here has `render(flat, inputs)`, which returns the text of its files by name."""

FORMATS = {"v0": "feedwright.emit.v0"}
