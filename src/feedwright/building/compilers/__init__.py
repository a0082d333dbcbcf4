"""The one place where feedwright meets the compilers, whatever the build system and the recipe's format."""
