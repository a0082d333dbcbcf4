"""The default engine. conda-build renders, post-processes and packages; all else is done here, and only once."""
