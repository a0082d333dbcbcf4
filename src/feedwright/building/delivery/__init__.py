"""What takes a new package into the output channel."""
