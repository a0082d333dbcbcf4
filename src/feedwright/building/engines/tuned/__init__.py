"""The default engine. conda-build or rattler-build renders and packages; all else is done here, and only once."""
