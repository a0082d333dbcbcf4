"""A recipe against its source, given as a folder, as an archive, or by the download cache."""

import hashlib
import shutil
from pathlib import Path

import pytest
from checks.check_support import checked, summary
from support import write

from feedwright.errors import InputError
from feedwright.system.downloads import download

SOURCE = {
    "LICENSE.txt": "terms\n",
    "a.txt": "new\n",
    "ci/helper_version.txt": "3.5.0\n",
    "pyproject.toml": """[project]
name = "K"
requires-python = ">=3.11"
dependencies = ["Py_Yaml", "old>=2", "fine>=1", "lost; python_version >= '3.12'", "colorama; os_name == 'nt'"]
""",
    "tests/test_k.py": "class TestK:\n    def test_adds(self): pass\n",
}
RECIPE = """package:
  name: k
  version: "1.0"
source:
  url: {url}
  sha256: {sha256}
  patches:
    - 0001-a.patch
requirements:
  host:
    - python
  run:
    - pyyaml
    - old >=1.5
    - fine >=1.2
    - helper ==3.4.0
test:
  requires:
    - pytest
  source_files:
    - tests/*.py
    - test
  commands:
    - pytest -k "not (test_adds_cpu_float32 or test_subtracts)"
about:
  license_file:
    - LICENSE.txt
    - NOTICE
"""
FOUND = {
    ("patch-stale", "error", 8),
    ("upstream-differs", "warning", 13),
    ("upstream-differs", "warning", 14),
    ("upstream-differs", "warning", 16),
    ("source-file-missing", "warning", 22),
    ("skip-stale", "warning", 24),
    ("source-file-missing", "warning", 28),
}


def test_the_source_is_read_once_it_is_at_hand(tmp_path):
    folder = write(tmp_path / "k-1.0", SOURCE)
    archive = Path(shutil.make_archive(str(tmp_path / "k-1.0"), "gztar", tmp_path, "k-1.0"))
    sha256 = hashlib.sha256(archive.read_bytes()).hexdigest()
    files = {
        "recipe/meta.yaml": RECIPE.format(url=archive.as_uri(), sha256=sha256),
        "recipe/0001-a.patch": "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-old\n+older\n",
        "recipe/conda_build_config.yaml": "python:\n  - '3.12'\n",
    }
    project = write(tmp_path / "project", files)
    assert checked(project) == []
    found = checked(project, source=folder)
    assert set(summary(found)) == FOUND
    assert [one.message for one in found if one.place.line == 13] == ["the source needs lost at run time"]
    download([archive.as_uri()], sha256)
    assert checked(project) == checked(project) == found
    with pytest.raises(InputError, match="no source"):
        checked(project, source=tmp_path / "absent")


def test_a_licence_that_a_path_source_lacks(tmp_path):
    recipe = 'package:\n  name: k\n  version: "1"\nsource:\n  path: ../src\nabout:\n  license_file: LICENCE.txt\n'
    (found,) = checked(write(tmp_path, {"recipe/meta.yaml": recipe, "src/LICENSE.txt": "terms\n"}))
    assert (found.rule, found.severity, found.fix) == ("source-file-missing", "error", "did you mean LICENSE.txt?")
