"""Building a project's jobs into a local channel."""
