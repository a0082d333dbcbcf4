"""Builds on a dask.distributed cluster. `run.build` is the entry; `worker` and `job` run on the other machines."""
