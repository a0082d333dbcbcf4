# Build requirements come from conda, and so does the bound on setuptools at run time.
rm -f pyproject.toml
sed -i.orig '/setuptools<82/d' setup.py
