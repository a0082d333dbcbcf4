"""The outside world: files, processes, channels, environments and tools."""
