"""A reference has no value while the model runs, so it refuses whatever would need one."""

import pytest
from support import write

from feedwright.errors import ModelError
from feedwright.model import VERSION
from feedwright.project import Project

MODEL = """import os
from feedwright.model import *
value = {}
about = About(home="h", summary="s", license="MIT", license_file="LICENSE")
recipe = Recipe(outputs=Output("a", test=Test(commands=f"echo {{value}}")), about=about, platforms=["linux-64"])
"""
META = '{% set version = "1.2" %}\nsource:\n  path: .\n'


def echoed(folder, expression, **more):
    [job] = Project.open(write(folder, {"model.py": MODEL.format(expression), "meta.yaml": META, **more})).resolve()
    return job.outputs[0].lists["test.commands"][0].value.removeprefix("echo ")


@pytest.mark.parametrize(
    "expression",
    [
        'VERSION.split(".")[0]',
        "VERSION.split()",
        "VERSION[:3]",
        "len(VERSION)",
        "list(PY)",
        "int(PY)",
        "float(cuda.toolkit)",
        'VERSION == "1.2"',
        '"1.2" != VERSION',
        'VERSION >= "1"',
        "BUILD_NUMBER == 0",
        'VERSION in ("1.2", "1.3")',
        '"rc" in VERSION',
        '{"1.2": "a"}.get(VERSION)',
        'f"{BUILD_NUMBER:03}"',
        'f"{VERSION!r}"',
        '"{:.3}".format(VERSION)',
        '"a" if var("X") else "b"',
        'choose(when(cuda, "gpu"), "cpu").upper()',
        'key("k") == "a"',
        "f\"{key('k'):>9}\"",
        '"a" if key("k") else "b"',
        'key("k").digits[0]',
        'str(VERSION).partition(".")',
        'f"v{VERSION}".split(".")[0]',
        'f"v{VERSION}"[:2]',
        'f"v{VERSION}" == "v1.2"',
        'f"v{VERSION}".startswith("v1")',
        'f"v{VERSION}".endswith("2")',
        '("v" + VERSION + "!").replace(".", "")',
        '("v%s" % VERSION).lower()',
        '"v{}".format(VERSION).count(".")',
        '"-".join(["v", VERSION]).rsplit(".", 1)',
        'f"a {VERSION}".split()[1].split(".")',
    ],
)
def test_what_needs_the_value_is_refused_with_its_line(tmp_path, expression):
    with pytest.raises(ModelError, match="cannot work on a reference") as caught:
        echoed(tmp_path, expression)
    assert caught.value.place == (str(tmp_path / "model.py"), 3)


@pytest.mark.parametrize("name", [name for name in dir(str) if name[0] != "_" and name not in ("join", "maketrans")])
def test_every_method_of_a_bare_reference_is_refused(name):
    with pytest.raises(ModelError):
        getattr(VERSION, name)("1")


def test_a_sibling_module_is_guarded_too(tmp_path):
    sibling = 'from feedwright.model import VERSION\n\nmajor = f"v{VERSION}".split(".")[0]\n'
    with pytest.raises(ModelError) as caught:
        echoed(tmp_path, "__import__('sibling')", **{"sibling.py": sibling})
    assert caught.value.place == (str(tmp_path / "sibling.py"), 3)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ('"v" + VERSION + "x"', "v1.2x"),
        ('"%s-{}".format(VERSION) % "a"', "a-1.2"),
        ('",".join([VERSION, VERSION])', "1.2,1.2"),
        ('os.path.join(VERSION, "lib")', "1.2/lib"),
        ('f"  a {VERSION} ".strip()', "a 1.2"),
        ('f"cuda {VERSION}".split()[0]', "cuda"),
        ('f"a{VERSION}b".removeprefix("a").removesuffix("b")', "1.2"),
        ('[one for one in (f"a {VERSION}", compiler("c"), "numpy") if one != "numpy"][0]', "a 1.2"),
        ('sorted({f"b {VERSION}", f"a {VERSION}"})[0]', "a 1.2"),
        ('f"a {VERSION}".startswith("b") or "lib" in f"{PREFIX}/lib"', "True"),
        ('VERSION or "none"', "1.2"),
        ('f"{7 % 4:0{2}}"', "03"),
    ],
)
def test_what_holds_for_every_value_works(tmp_path, expression, value):
    assert echoed(tmp_path, expression) == value
