"""What a test would import after a stand-in. A real extension in the stand-in's place says what is right."""

import subprocess
import sysconfig
import venv

import pytest
from rehearse.stand_in_support import COMPILER
from support import write

from feedwright.rehearsing.events import read_events
from feedwright.rehearsing.import_hook import hooked

EXTENSION = """\
#include <Python.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_core"};
PyObject *PyInit__core(void) { return PyImport_AddModule("own._core.inner") ? PyModule_Create(&definition) : 0; }
"""
SITE = f"lib/python{sysconfig.get_python_version()}/site-packages"
CORE = "from own import _core\n"
SCRIPT, PYTEST = ["test_it.py"], ["-m", "pytest", "-pno:cacheprovider", "test_it.py"]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    venv.create(prefix := tmp_path_factory.mktemp("prefix"), symlinks=True)
    files = {"core.c": EXTENSION, f"{SITE}/own/__init__.py": "", f"{SITE}/other.py": "import absent_below\n"}
    write(prefix, files | {f"{SITE}/pytest.pth": f"{pytest.__path__[0]}/..\n"})
    command = ["-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", "core.c", "-o", f"{SITE}/own/_core.so"]
    subprocess.run([COMPILER.program("gcc"), *command], cwd=prefix, check=True)
    return prefix


@pytest.mark.parametrize(
    ("init", "test", "command", "missing"),
    [
        (CORE, "import own\nimport json\nimport absent\n", SCRIPT, "absent"),
        (CORE + "from . import part\n", "import own\n", SCRIPT, "absent_in_part"),
        (CORE, "import own\nimport own.gone\n", SCRIPT, "own.gone"),
        (CORE, "import own\nimport other\n", SCRIPT, "absent_below"),
        (CORE, "import own\nif __name__ == '__main__':\n    import absent\n", SCRIPT, "absent"),
        (CORE, "import own\nimport absent\n", PYTEST, "absent"),
        ("if 1:\n    " + CORE + "    import absent\n", "", ["-c", "import own"], "absent"),
        (CORE, "import own\nimport own._core.inner\nfrom own import __name__\n", SCRIPT, None),
        (CORE + "import absent\n", "try:\n    import own\nexcept ImportError:\n    pass\n", SCRIPT, None),
        (CORE, "import own\ntry:\n    import absent\nexcept ImportError:\n    pass\n", SCRIPT, None),
        (CORE, "import own\nif not own._core:\n    import absent\n", SCRIPT, None),
        (CORE, "import own\nraise SystemExit\nimport absent\n", SCRIPT, None),
        (CORE + "import sys\nsys.modules['alias'] = _core\n", "import own\nimport alias\n", SCRIPT, None),
        (CORE + "import absent\n", "import pytest\npytest.importorskip('own')\n", PYTEST, None),
    ],
)
def test_a_missing_module_is_named_just_where_the_real_test_fails(prefix, tmp_path, init, test, command, missing):
    write(prefix / SITE, {"own/__init__.py": init, "own/part.py": "import absent_in_part\n"})
    write(tmp_path, {"test_it.py": test, "events": ""})
    own = list((prefix / SITE / "own").iterdir())
    with hooked(prefix, own, [prefix / SITE / "own/_core.so"], tmp_path / "events", files_are_all=True):
        done = subprocess.run([prefix / "bin/python", "-B", *command], cwd=tmp_path, capture_output=True, text=True)
    assert {event[4] for event in read_events(tmp_path)} == {missing} - {None}
    assert (f"No module named '{missing}'" in done.stdout + done.stderr) if missing else done.returncode in (0, 5)
    assert not list((prefix / SITE).glob("feedwright*"))
