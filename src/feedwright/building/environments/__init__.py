"""Solving, locking and installing the environments of a job."""
