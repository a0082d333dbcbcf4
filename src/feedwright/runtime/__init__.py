"""Code that is copied into recipes. It imports the standard library only."""
