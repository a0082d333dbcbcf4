"""The private copy of a project that an engine builds."""
