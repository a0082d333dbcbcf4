"""Runs a whole recipe with stand-ins for its compiles, to find its faults in minutes."""
