"""Code that runs inside the pinned conda-build's own Python, and is the only code to touch its private interfaces.

It imports the standard library, conda and conda-build, and its siblings by relative import.
"""
