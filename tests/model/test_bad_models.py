import pytest
from support import feedwright, write

from feedwright.errors import InputError
from feedwright.generation import generate
from feedwright.project import Project

MODEL = """from feedwright.model import *
about = About(home="h", summary="s", license="MIT", license_file="LICENSE")
fields = dict({})
recipe = Recipe(**dict(outputs=Output("a"), about=about, platforms=["linux-64", "win-64"]) | fields)
"""
META = '{% set version = "1.0" %}\nsource:\n  path: .\n'
VARIANTS = "cuda_compiler_version:\n  - 12.9\n"


def project(folder, fields):
    return write(folder, {"model.py": MODEL.format(fields), "meta.yaml": META, "conda_build_config.yaml": VARIANTS})


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ("env=when(linux and cuda, Env('A', 1))", "Python cannot branch"),
        ("env=when('linux', Env('A', 1))", "starts with a condition"),
        ("env=when(cuda.version(12.10), Env('A', 1))", "in quotes"),
        ("env=Env('A B', 1)", "not a valid name"),
        ("env=Env('A', 1.10)", "in quotes"),
        ("env=Env('A', 'x\\ny')", "line break"),
        ("env=Env('A', 'é')", "not ASCII"),
        ("env=Env('A', bash('$(id)'))", "cannot run on Windows"),
        ("env=CudaArchs('80')", "not a CUDA architecture"),
        ("env=CudaArchs(when(tegra, '8.7'))", "no architecture list"),
        ("env=Evn('A', 1)", "did you mean Env"),
        ("env=[(]", "does not match"),
        ("prepare=Step('absent')", "no steps/absent"),
        ("patches=Patch('patches/absent.patch')", "there is no patches/absent.patch"),
        ("patches=Patch('../outside.patch')", "is not a path"),
        ("outputs=Output('A b')", "not a package name"),
        ("outputs=Output('a', run=pin('b'))", "names no output"),
        ("outputs=Output('a', run=[3])", "cannot hold 3"),
        ("outputs=Output('a', string='a-b')", "not a valid build string"),
        ("outputs=Output('a', test=Test(commands='echo {{ x'))", "taken for Jinja"),
        ("outputs=Output('a', test=Test(commands='[ -f x ]'))", "taken for a selector"),
        ("outputs=Output('a', test=Test(commands=Pytest(files='t.py', skip='(a')))", "unbalanced"),
    ],
)
def test_the_error_has_the_cause_and_the_line(tmp_path, fields, said):
    with pytest.raises(InputError, match=said) as caught:
        generate(Project.open(project(tmp_path, fields)))
    assert caught.value.place == (str(tmp_path / "model.py"), 3)
    assert (tmp_path / "meta.yaml").read_text() == META


def test_the_command_exits_with_2(tmp_path):
    assert "model.py:3" in feedwright("-C", project(tmp_path, "env=1 / 0"), "generate", expect=2).stderr


def test_a_recipe_without_windows_skips_it(tmp_path):
    done = generate(Project.open(project(tmp_path, "platforms=['linux-64']")))
    assert "bld.bat" not in done.files
    assert "skip: true # [win]" in " ".join((tmp_path / "meta.yaml").read_text().split())
