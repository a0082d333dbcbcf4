set -ex
rm -f pyproject.toml
