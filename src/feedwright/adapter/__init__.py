"""Code that runs in an engine's process, and is the only code to touch an engine's private interfaces.

The modules named `v1_*` run in our own Python and use py-rattler-build. The others run in the pinned conda-build's.
Each imports the standard library, its engine, and its siblings by relative import.
"""
