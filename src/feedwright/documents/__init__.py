"""A `Document` and the text of its recipe file, in both directions. Nothing here touches a file."""
