"""Gives a recipe the checked hand-over in place of its own edits of CMake's cache, and leaves it hand-written."""
