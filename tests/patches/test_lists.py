"""The edits to a recipe's list of patches, as text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedwright.patches import meta_list, model_list
from feedwright.patches.blocks import TooDynamic
from feedwright.patches.numbering import Entry, numbered

A, B, C = (Entry(name, was=name) for name in ("p/a.patch", "p/b.patch", "p/c.patch"))
NEW = Entry("p/new.patch")
HEAD = "from feedwright.model import Patch, Recipe, when, win\n"


def model(patches):
    return f"{HEAD}recipe = Recipe(\n    about='é',\n    patches={patches},\n)\n"


def lines(*items):
    return "[\n" + "".join(f"        {item}\n" for item in items) + "    ]"


@pytest.mark.parametrize(
    ("text", "before", "entries", "expected"),
    [
        (model("[]"), [], [NEW], model(lines('Patch("p/new.patch"),'))),
        (
            model("(Patch('p/a.patch'), Inherit('é'))"),
            [A],
            [A, NEW],
            model(lines("Patch('p/a.patch'),", 'Patch("p/new.patch"),', "Inherit('é'),")),
        ),
        (
            model(lines("Patch('p/a.patch')  # no comma")),
            [A],
            [NEW, A],
            model(lines('Patch("p/new.patch"),', "Patch('p/a.patch'),  # no comma")),
        ),
        (
            model(lines("when(win, Patch('p/a.patch'), Patch('p/b.patch'), Patch('p/c.patch')),")),
            [A, B, C],
            [B],
            model(lines("when(win, Patch('p/b.patch')),")),
        ),
        (
            model(lines("when(", "    win,", "    # a", "    Patch('p/a.patch'),", "    Patch('p/b.patch'),", "),")),
            [A, B],
            [B],
            model(lines("when(", "    win,", "    Patch('p/b.patch'),", "),")),
        ),
        (
            model("more + [when(win, Patch(path='p/a.patch', why='p/a.patch'))]"),
            [A],
            [Entry("p/z.patch", was=A.name)],
            model("""more + [when(win, Patch(path="p/z.patch", why='p/a.patch'))]"""),
        ),
        (
            f"{HEAD}series = [\n]\nrecipe = Recipe(patches=series)\n",
            [],
            [NEW],
            f'{HEAD}series = [\n    Patch("p/new.patch"),\n]\nrecipe = Recipe(patches=series)\n',
        ),
        (
            "from feedwright.model import Recipe, win\nrecipe = Recipe(\n    about=1,\n)\n",
            [],
            [Entry("p/n.patch", condition="win and not (linux or osx)", why='say "why"')],
            "from feedwright.model import Patch, Recipe, linux, osx, when, win\nrecipe = Recipe(\n    patches="
            + lines(r'when(win & ~(linux | osx), Patch("p/n.patch", why="say \"why\"")),')
            + ",\n    about=1,\n)\n",
        ),
    ],
    ids=lambda value: "",
)
@pytest.mark.parametrize(
    "saved", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["LF", "CRLF"]
)
def test_a_models_list(text, before, entries, expected, saved):
    edited = model_list.edit_list(saved(text).encode(), [entry.name for entry in before], entries)
    assert edited.decode() == saved(expected)


def test_a_list_that_is_put_together_takes_no_new_patch():
    with pytest.raises(TooDynamic):
        model_list.edit_list(model("more + [Patch('p/a.patch')]").encode(), [A.name], [A, NEW])


META = """\
source:
  - url: x
    patches:  # keep
    # about a
    - p/a.patch   # [win]
    - p/other.patch  # [ppc64le]
{% if x %}
    - "p/b.patch"
{% endif %}

    - p/c.patch
  - url: y
"""


@pytest.mark.parametrize(
    ("entries", "old", "new"),
    [
        ([A, B, C], "", ""),
        ([B, C], "    # about a\n    - p/a.patch   # [win]\n", ""),
        ([A, C], '    - "p/b.patch"\n', ""),
        ([A, B, NEW, C], "{% endif %}\n", "{% endif %}\n    - p/new.patch\n"),
        ([A, Entry("p/z.patch", was=B.name), C], "b.patch", "z.patch"),
        (
            [A, B, C, Entry("p/n.patch", condition="osx", why="see {{ x }} [1]")],
            "c.patch\n",
            "c.patch\n    # see (( x )) (1)\n    - p/n.patch  # [osx]\n",
        ),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_hand_written_list(entries, old, new, ending):
    edited = meta_list.edit_list(META.replace("\n", ending).encode(), [A.name, B.name, C.name], entries)
    assert edited.decode() == META.replace(old, new).replace("\n", ending)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("source:\n  url: x\n\nbuild:\n", "source:\n  url: x\n  patches:\n    - p/new.patch\n\nbuild:\n"),
        ("source:\n- url: x\n- url: y", "source:\n- url: x\n  patches:\n    - p/new.patch\n- url: y"),
        ("source:\n  patches: []", "source:\n  patches:\n    - p/new.patch"),
    ],
)
def test_a_recipes_first_patch(text, expected):
    assert meta_list.edit_list(text.encode(), [], [NEW]).decode() == expected


def test_a_list_of_a_recipe_yaml():
    text = "source:\n  patches:\n    - if: osx\n      then: p/a.patch\n    - p/b.patch\n"
    edited = meta_list.edit_list(text.encode(), [A.name, B.name], [B, Entry("p/n.patch", condition="win"), A], False)
    assert edited.decode() == (
        "source:\n  patches:\n    - p/b.patch\n"
        "    - if: win\n      then: p/n.patch\n    - if: osx\n      then: p/a.patch\n"
    )
    edited = meta_list.edit_list(text.encode(), [A.name, B.name], [NEW], False)
    assert edited == b"source:\n  patches:\n    - p/new.patch\n"


def test_a_recipes_last_patch_takes_the_key_with_it():
    text = b"source:\n  url: x\n  patches:\n    - p/a.patch\nbuild:\n"
    assert meta_list.edit_list(text, [A.name], []) == b"source:\n  url: x\nbuild:\n"


@given(st.permutations("abcde"), st.integers(1, 5))
def test_selectors_and_comments_travel_with_their_patch(order, kept):
    def listing(letters):
        return ("source:\n  patches:\n" + "".join(f"    # {x}\n    - {x}.patch  # [{x}]\n" for x in letters)).encode()

    entries = [Entry(f"{x}.patch", was=f"{x}.patch") for x in order[:kept]]
    assert meta_list.edit_list(listing("abcde"), [f"{x}.patch" for x in "abcde"], entries) == listing(order[:kept])


@pytest.mark.parametrize(
    ("before", "order", "expected"),
    [
        ("0001-a 0002-b", "0001-a +n 0002-b", "0001-a 0002-n 0003-b"),
        ("0001-a 0002-b 0003-c", "0001-a 0003-c", "0001-a 0002-c"),
        ("0001-a 0005-b 0009-c", "0001-a +n 0009-c", "0001-a 0002-n 0009-c"),
        ("0003-a 0003-b 0001-c x", "0003-a 0003-b 0001-c x +n", "0003-a 0003-b 0001-c x 0004-n"),
        ("01-a", "01-a +taken", "01-a 03-taken"),
    ],
)
def test_numbers(before, order, expected):
    entries = [Entry(name[1:]) if name[0] == "+" else Entry(name, was=name) for name in order.split()]
    assert [entry.name for entry in numbered(entries, before.split(), "02-taken".__eq__)] == expected.split()
