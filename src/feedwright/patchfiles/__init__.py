"""One patch file: reading it, trying it on a source tree, and writing it so that conda-build applies it rightly."""
