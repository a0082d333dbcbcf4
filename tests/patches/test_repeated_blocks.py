"""On files full of repeated blocks, `rebase` and `import` either keep each change in its own block, or stop."""

import pytest
from hypothesis import assume, event, example, given, settings
from hypothesis import strategies as st
from patch_support import git_diff, model_project, plant, snapshot
from support import write

from feedwright.errors import PatchError
from feedwright.patches.apply import apply
from feedwright.patches.importing import import_patches
from feedwright.patches.rebase import rebase
from feedwright.patchfiles.diffs import Hunk
from feedwright.patchfiles.same_place import merge_doubts
from feedwright.project import Project

# A block is a name and a body. Far more than three lines lie between the name and the middle, which the patch changes.
HEAD, TAIL = [f"head {n};" for n in range(5)], [f"tail {n};" for n in range(5)]
CHANGES = {"insert": ([], ["lock();"]), "replace": (["old();"], ["new();"]), "remove": (["old();"], [])}
BODIES = st.tuples(st.booleans(), st.sampled_from([None, None, None, 0, 3, 4, 5, 6, 9]))
"""Whether the block has the change, and which other line of it was edited."""


def text(blocks, change):
    lines = []
    for name, (patched, edited) in blocks.items():
        rest = [line + " // edited" * (at == edited) for at, line in enumerate(HEAD + TAIL)]
        lines += [f"int {name}() {{", *rest[:5], *CHANGES[change][patched], *rest[5:], "}"]
    return {"f.c": "".join(f"{line}\n" for line in lines).encode()}


def with_change(blocks, names):
    return {name: (patched or name in names, edited) for name, (patched, edited) in blocks.items()}


@st.composite
def histories(draw):
    """The old blocks, those that the patch changes, and the blocks after upstream's edits, moves and removals."""
    old = dict(zip("abcde", draw(st.lists(BODIES, min_size=2, max_size=5)), strict=False))
    targets = draw(st.sets(st.sampled_from(sorted(old)), min_size=1, max_size=2))
    old |= {name: (False, old[name][1]) for name in targets}
    new = list(old.items())
    for fresh in "xyz"[: draw(st.integers(1, 3))]:
        at, to = draw(st.integers(0, len(new) - 1)), draw(st.integers(0, len(new)))
        match draw(st.sampled_from(["edit", "edit", "add", "move", "remove"])):
            case "edit":
                new[at] = new[at][0], draw(BODIES)
            case "add":
                new.insert(to, (fresh, draw(BODIES)))
            case "move":
                new.insert(to, new.pop(at))
            case "remove" if len(new) > 1:
                del new[at]
    # A block that goes where a new one comes has been renamed, for all that anyone can tell.
    if targets - dict(new).keys():
        new = [block for block in new if block[0] in old] or [("b" if "a" in targets else "a", (False, None))]
    # Likewise, a new block with a line that only the patch's block had is that block's code, moved.
    own_lines = {old[name][1] for name in targets} - {None}
    new = [(name, body if name in old or body[1] not in own_lines else (body[0], None)) for name, body in new]
    return old, targets, dict(new), draw(st.sampled_from(sorted(CHANGES)))


def rebased_rightly_or_stopped(folder, history):
    old, targets, new, change = history
    patch = git_diff(folder / "git", text(old, change), text(with_change(old, targets), change))
    project = model_project(folder, {"patches/0001-fix.patch": patch}, source=text(old, change))
    source = plant(folder / "new", text(new, change))
    try:
        removed = rebase(Project.open(project), source).update.removed
    except PatchError:
        event("stopped")
        assert (project / "patches/0001-fix.patch").read_bytes() == patch
        return
    event("dropped" if removed else "carried over")
    apply(Project.open(project).resolve(), source)
    assert targets <= new.keys()
    assert snapshot(source)["f.c"].data == text(with_change(new, targets), change)["f.c"]


@settings(max_examples=12)
@example(({"a": (False, 6), "b": (False, 4)}, {"a", "b"}, {"a": (True, None)}, "insert"))
@example(({"a": (True, 3), "b": (False, None)}, {"b"}, {"a": (False, None)}, "replace"))
@example(({"a": (False, None), "b": (False, 0)}, {"a"}, {"b": (False, None), "a": (True, 4)}, "insert"))
@given(histories())
def test_rebase_loses_no_change(tmp_path_factory, history):
    rebased_rightly_or_stopped(tmp_path_factory.mktemp("blocks"), history)


@pytest.mark.slow
@settings(max_examples=600)
@given(histories())
def test_rebase_loses_no_change_in_many_histories(tmp_path_factory, history):
    rebased_rightly_or_stopped(tmp_path_factory.mktemp("blocks"), history)


@settings(max_examples=12)
@given(st.lists(st.sampled_from("abc"), min_size=2, max_size=3), st.sampled_from(sorted(CHANGES)), st.booleans())
def test_import_loses_no_change(tmp_path_factory, names, change, from_git):
    """Each patch is made for the source as the earlier ones leave it. A name that comes twice is the same patch."""
    folder, blocks = tmp_path_factory.mktemp("blocks"), dict.fromkeys("abc", (False, None))
    project, patches = model_project(folder, {}, source=text(blocks, change)), {}
    for name in names:
        is_new = name not in patches
        if is_new:
            before, blocks = blocks, with_change(blocks, [name])
            lines = git_diff(folder / name, text(before, change), text(blocks, change)).splitlines(keepends=True)
            patches[name] = b"".join(line for line in lines if from_git or not line.startswith(b"index "))
        added = import_patches(Project.open(project), write(folder, {"p.patch": patches[name]}) / "p.patch").added
        if from_git or is_new:
            assert bool(added) == is_new
        elif added:
            return  # nothing proved it a duplicate, so it was kept, with a warning
    apply(Project.open(project).resolve(), folder / "source")
    assert snapshot(folder / "source")["f.c"].data == text(blocks, change)["f.c"]


LINES = st.lists(st.sampled_from([b"a\n", b"b\n", b"}\n", b"\n"]), max_size=7)


@settings(max_examples=400)
@given(LINES, LINES, LINES, LINES, LINES)
def test_a_file_holds_a_change_only_after_it_was_made(above, removed, added, below, elsewhere):
    assume(removed != added)
    hunk = Hunk(0, len(above) + bool(added), (*(b"-" + line for line in removed), *(b"+" + line for line in added)))
    before, after = (b"".join([*above, *middle, *below, b"end\n"]) for middle in (removed, added))
    unpatched, patched = (one + b"".join(elsewhere) for one in (before, after))
    assert merge_doubts(before, after, [hunk], unpatched, unpatched)
    assert not merge_doubts(before, after, [hunk], unpatched, patched)
    assert not merge_doubts(before, after, [hunk], patched, patched)
