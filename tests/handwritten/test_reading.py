from dataclasses import replace

import pytest
from handwritten.feedstock import ARM, META, X86, edit, feedstock, line_of
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, write

from feedwright.errors import InputError
from feedwright.project import Project, skips
from feedwright.project.handwritten import resolve_handwritten
from feedwright.system.own_files import mark_output


def values(output, path):
    return [fact.value for fact in output.lists[path]]


def test_rendering_the_generated_recipe_equals_resolving_its_model():
    project = Project.open(ROOT)
    modelled = project.resolve()
    rendered = resolve_handwritten(project.recipe_dir, [one.job for one in modelled])
    assert len(modelled) >= 16
    for model, read in zip(modelled, rendered, strict=True):
        assert read.outputs == model.outputs
        assert replace(read.sources[0], patches=()) == replace(model.sources[0], patches=())
        assert [one.file for one in read.sources[0].patches] == [one.file for one in model.sources[0].patches]


def test_an_output_with_no_build_settings_does_not_get_the_cores():
    """It would lose its pins on Python and NumPy, whose run exports the core ignores."""
    project = Project.open(ROOT / "examples/highs")
    core, *bindings = resolve_handwritten(project.recipe_dir, project.jobs())[0].outputs
    assert "python *" in values(core, "build.ignore_run_exports")
    assert [path for one in bindings for path in one.lists if path.startswith("build.")] == []


def test_values_come_with_their_line_condition_and_reason(tmp_path):
    meta = feedstock(tmp_path) / "recipe/meta.yaml"
    job = next(one for one in Project.open(tmp_path).resolve() if one.job.id == ARM)
    core, old, new = job.outputs
    assert [(one.name, one.python) for one in job.outputs] == [
        ("libtorch", ""),
        ("pytorch", "3.12"),
        ("pytorch", "3.13"),
    ]
    assert values(core, "build.run_exports") == ["libtorch >=1.2.0,<1.3.0a0"]
    assert values(new, "requirements.run") == ["python", "libtorch 1.2.0 h1234567_203", "zlib # pin_compatible x.x"]
    nccl = core.lists["requirements.host"][-1]
    assert (nccl.place.line, nccl.why) == (line_of(meta, "nccl"), "later ones drop old GPUs")
    assert nccl.condition == 'cuda_compiler_version != "None" and linux'
    assert values(old, "test.skips") == ["test_network", "TestNN and test_a", "TestNN and test_b", "test_old"]
    assert "test_old" not in values(new, "test.skips")
    assert old.lists["test.skips"][2].place.line == line_of(meta, "test_b")
    assert [(one.condition, one.why) for one in job.sources[0].patches] == [
        ("aarch64", "the probe cannot run"),
        ("", ""),
    ]
    assert job.environment["TORCH_CUDA_ARCH_LIST"].value == "8.0;9.0+PTX"


def test_line_ends_a_byte_order_mark_and_stray_variant_files_change_nothing(tmp_path, monkeypatch):
    clean, saved = feedstock(tmp_path / "clean"), feedstock(tmp_path / "sävéd as")
    (saved / "recipe/meta.yaml").write_bytes(b"\xef\xbb\xbf" + META.replace("\n", "\r\n").encode())
    for folder in (saved, tmp_path):
        (folder / "conda_build_config.yaml").write_text("cmake:\n- '3'\n")
    monkeypatch.chdir(tmp_path)
    assert Project.open(saved).resolve([X86])[0].outputs == Project.open(clean).resolve([X86])[0].outputs


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("- zlib\n    {% if", "- zlib {{ zlbi }}\n    {% if", "'zlbi' is undefined"),
        ("- python 3.12", "- python {% 3.12 %}", "Jinja"),
        ("- python 3.12", "- python: 3: 12", "not valid YAML"),
        ("- python 3.12", "- python 3.12  # [linux and]", "selector"),
        ("'libtorch', exact", "'libtroch', exact", "libtroch, which is not an output"),
    ],
)
def test_an_error_names_its_line(tmp_path, old, new, said):
    meta = feedstock(tmp_path) / "recipe/meta.yaml"
    edit(meta, old, new)
    with pytest.raises(InputError, match=said) as raised:
        Project.open(tmp_path).resolve([X86])
    assert raised.value.place == (str(meta), line_of(meta, new.split("\n")[0]))


@pytest.mark.parametrize(
    ("rest", "said", "line"),
    [
        ("test:\n  requires:\n    - six\n    -\n", "empty entry", 7),
        ("outputs:\n  - name: b\n    test:\n      requires: six\n", "must be a list", 7),
        ("outputs:\n  - name: b\n  -\n", "no name", 6),
        ("outputs:\n  - name:\n", "no name", 5),
        ("outputs:\n  - script: b.sh\n", "no name", 5),
    ],
)
def test_a_slip_that_conda_build_cannot_explain(tmp_path, rest, said, line):
    (tmp_path / "meta.yaml").write_text(f"package:\n  name: a\n  version: 1\n{rest}")
    with pytest.raises(InputError, match=said) as raised:
        Project.open(tmp_path).resolve()
    assert raised.value.place.line == line


def test_an_answer_is_remembered_until_an_input_changes(tmp_path):
    def rendered():
        events = []
        core = Project.open(tmp_path).resolve([X86], events.append)[0].outputs[0]
        return values(core, "requirements.host")[-1], bool(events)

    feedstock(tmp_path)
    rendered()
    assert rendered() == ("zlib 1.*", False)
    edit(tmp_path / ".ci_support/linux_64_cpu.yaml", "'1'", "'2'")
    assert rendered()[0] == "zlib 2.*"
    write(tmp_path, {"recipe/deep/er/file": str(tmp_path)})
    assert rendered()[1]
    mark_output(tmp_path / "recipe/output")
    write(tmp_path, {"recipe/output/noarch/repodata.json": "{}", "recipe/.git/index": ""})
    assert not rendered()[1]
    (tmp_path / "recipe/link").symlink_to(write(tmp_path, {"outside": "1"}) / "outside")
    rendered()
    write(tmp_path, {"outside": "2"})
    assert rendered()[1]


_EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b", "c_or_d", "band"]),
    lambda inner: st.tuples(inner, st.sampled_from(["and", "or"]), inner).map(lambda t: "({} {} {})".format(*t)),
    max_leaves=8,
)


@given(_EXPRESSIONS, st.fixed_dictionaries(dict.fromkeys(["a", "b", "c_or_d", "band"], st.booleans())))
def test_alternatives_select_the_same_tests(expression, truth):
    found = skips.alternatives(expression)
    assert not any("(" in one for one in found)
    assert eval(" or ".join(found), {}, truth) == eval(expression, {}, truth)
