import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedwright.building.staging.given_source import with_source_path
from feedwright.project.recipe_editor import RecipeEditor
from feedwright.project.release import owned_lines

META = """\
{% set version = '1.0' %}  # [unix]
source:
{% if "rc" in version %}
  - url: https://a/{{ version }}#part
{% else %}
  - url:  # mirrors
    - "https://b/ #1"
    - https://c  [osx]
{% endif %}
    patches:  # [win]
    # why
    - 'it''s.patch'  # [x86_64 or arm64]
  - url: https://other
about:
  description: |
    source:
      url: prose
  license_file: [A, "B C"]
"""
V1 = """\
source:
  patches:
    - if: osx
      then: a.patch
      else:
        - if: win
          then:
            - b.patch
    - c.patch
"""
SAVED = pytest.mark.parametrize(
    "saved",
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.removesuffix("\n"),
        lambda text: text.replace("\n", "\r"),
    ],
    ids=["LF", "CRLF", "no last line end", "CR"],
)


def listed(recipe, key):
    return [(value, node.condition) for node, value in recipe.listed(key, "meta.yaml")]


@SAVED
def test_it_reads_paths_values_and_conditions(saved):
    recipe = RecipeEditor(saved(META))
    assert listed(recipe, "version") == [("1.0", "unix")]
    assert listed(recipe, "patches") == [("it's.patch", "(win) and (x86_64 or arm64)")]
    assert listed(recipe, "license_file") == [("A", ""), ("B C", "")]
    assert recipe.comment_above(recipe.find("patches")[1]) == "why"
    urls = [(index, value) for index, fact, value in owned_lines(saved(META)) if fact == "url"]
    assert urls == [(3, "https://a/{{ version }}#part"), (6, "https://b/ #1"), (7, "https://c")]
    assert listed(RecipeEditor(saved(V1)), "patches") == [
        ("a.patch", "osx"),
        ("b.patch", "(not (osx)) and (win)"),
        ("c.patch", ""),
    ]


@SAVED
def test_a_new_value_keeps_the_rest_of_its_line(saved):
    recipe = RecipeEditor(saved(META))
    recipe.set_value(recipe.nodes[0], '"2.0"')
    recipe.set_value(recipe.find("source", "url")[1], "/here", "path")
    assert str(recipe) == saved(META.replace("'1.0'", '"2.0"').replace("url:  # m", "path: /here # m"))


@SAVED
@pytest.mark.parametrize(
    ("names", "left"),
    [
        ("a", V1.replace("a.patch", "[]")),
        ("b", "source:\n  patches:\n    - if: osx\n      then: a.patch\n    - c.patch\n"),
        ("ab", "source:\n  patches:\n    - c.patch\n"),
        ("ba", "source:\n  patches:\n    - c.patch\n"),
    ],
)
def test_a_removal_takes_an_emptied_branch_with_it(saved, names, left):
    recipe = RecipeEditor(saved(V1))
    for name in names:
        recipe.remove(next(node for node in recipe.nodes if node.written == f"{name}.patch"))
    assert str(recipe) == saved(left)


PIECES = [
    "- ",
    "  ",
    "url:",
    "if: x",
    "then:",
    " a",
    " # [w]",
    '"',
    "{% if a %}",
    "{% endif %}",
    "\n",
    "\r\n",
    "\ufeff",
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_comes_back_unchanged(text):
    recipe = RecipeEditor(text)
    for node in recipe.nodes:
        recipe.set_value(node, node.parts["value"])
    assert str(recipe) == text


@SAVED
@pytest.mark.parametrize(
    ("source", "left"),
    [
        (
            "  url: a  # [win]\n  git_url: b  # [unix]\n  git_rev: c\n",
            "  path: ../s  # [win]\n  path: ../s  # [unix]\n\n",
        ),
        ("  - sha256: a\n    url:\n      - b\n    folder: c\n", "  -\n    path: ../s\n\n    folder: c\n"),
        ("  - if: win\n    then:\n      url: a\n      md5: b\n", "  - if: win\n    then:\n      path: ../s\n\n"),
    ],
)
def test_a_given_source_takes_the_place_of_the_recipes(saved, source, left):
    text, expected = (saved(f"source:\n{lines}about:\n  url: x\n") for lines in (source, left))
    assert with_source_path(text, "../s") == expected
