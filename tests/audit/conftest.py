import pytest
from audit.building import package

from feedwright.auditing import audit


@pytest.fixture
def make(tmp_path):
    return lambda name, files=(), **index: package(tmp_path, name, files, **index)


@pytest.fixture
def judged(make):
    """The findings for one new package, with no dependencies but its siblings."""

    def judge(files, *siblings, name="thing", expected=None, **index):
        return audit([make(name, files, **index)], siblings=siblings, dependencies=[], expected=expected)

    return judge
