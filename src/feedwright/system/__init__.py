"""What the machine and the network provide: files, processes, channels, environments and tools."""
