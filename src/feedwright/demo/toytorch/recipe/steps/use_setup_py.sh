rm -f pyproject.toml
