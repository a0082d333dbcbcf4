import pytest
from support import write

from feedwright.errors import InputError
from feedwright.project.matrix import read_jobs

CLEAN = "python:\n  - '3.10'\n  - '3.12'\nblas_impl:\n  - mkl  # [linux]\n  - other  # [osx]\nfmt:\n  - '12.10'\n"


def jobs(folder, text, name="conda_build_config.yaml"):
    return list(read_jobs([write(folder, {name: text}) / name], "linux-64", {}))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("'", ""),
        CLEAN.replace("  - ", "- ").replace("\n", "  \n\n").rstrip(),
        "---\n# café\n" + CLEAN.replace("fmt:\n  - ", "fmt: "),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_jobs(tmp_path, saved):
    [job] = jobs(tmp_path / "é x", saved)
    assert job.variant == {"blas_impl": "mkl", "fmt": "12.10"}
    assert job.pythons == ({"python": "3.10"}, {"python": "3.12"})


@pytest.mark.parametrize(
    ("text", "said", "line"),
    [
        ("a:\n  - 1\npython: [3.10, 3.12]\n", "for a selector", 3),
        ("a:\n  - 1  # [linux and]\n", "cannot read the selector", 2),
        ("a:\n\t- 1\n", "not valid YAML", 2),
        ("b:\n  - 1\na:\n  - 1\n  - 2\nzip_keys:\n  -\n    - a\n    - b\n", "same number of values", 3),
        ("a:\n  b: 1\n", "list of plain values", 1),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, text, said, line):
    with pytest.raises(InputError, match=said) as caught:
        jobs(tmp_path, text)
    assert caught.value.place.line == line


def test_variants_yaml_has_flow_lists_and_conditions(tmp_path):
    text = "python: [3.10]\nblas_impl:\n  - if: linux and x86_64\n    then: [mkl, generic]\n    else: other\n"
    assert [job.values["blas_impl"] for job in jobs(tmp_path, text, "variants.yaml")] == [["mkl", "generic"]]
