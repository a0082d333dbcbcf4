"""This package reads one patch file, tries it on a source tree, and writes it so that conda-build applies it."""
