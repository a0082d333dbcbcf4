"""All that can reach a job's packages, listed once for the stage, the keys, `diff`, CI and the cluster."""
