rem Build requirements come from conda.
if exist pyproject.toml del pyproject.toml
