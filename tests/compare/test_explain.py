from pathlib import Path

import pytest
from handwritten.feedstock import ARM, X86, feedstock
from support import ROOT, feedwright

from feedwright.comparison.explain import explain
from feedwright.project import Project


def written(origin):
    return Path(origin.place.file).read_text().split("\n")[origin.place.line - 1]


@pytest.mark.parametrize(
    ("name", "text", "why"),
    [
        ("nccl", "nccl <2.29", "later ones drop old GPUs"),
        ("-w", "CXXFLAGS -w", "the log would overflow"),
        ("probe", "0001-probe.patch", "the probe cannot run"),
        ("test_b", "test_b", "too slow under emulation"),
        ("-Wl,--as-needed", "export LDFLAGS", ""),
    ],
)
def test_a_hand_written_recipe(tmp_path, name, text, why):
    (origin,) = explain(Project.open(feedstock(tmp_path)), ARM, name)
    assert text in written(origin)
    assert (origin.why, origin.applies) == (why, True)


@pytest.mark.parametrize("name", ["sleef", "libcufft-dev", "filelock", "-Wl,--as-needed"])
def test_a_string_in_a_model_has_its_own_line(name):
    origins = explain(Project.open(ROOT), "linux-64-cuda13.0-mkl", name)
    assert origins
    assert all(name in written(origin) for origin in origins)


def test_what_only_other_jobs_have_and_what_none_has(tmp_path):
    assert "other jobs only" in feedwright("-C", feedstock(tmp_path), "explain", X86, "nccl").stdout
    assert "did you mean ninja" in feedwright("-C", tmp_path, "explain", X86, "nijna", expect=2).stderr
