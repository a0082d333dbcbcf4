from hypothesis import given
from hypothesis import strategies as st

from feedwright.model import conditions as c
from feedwright.model import cross, cuda, first_match, key, python_from, python_is, when
from feedwright.model.archs import CMAKE_VARIABLES, Arch, format_archs, read_archs
from feedwright.model.items import Entry, Flattener
from feedwright.model.selectors import as_selector, parse_selector

ATOMS = [*map(c.Platform, c.PLATFORMS), cuda, cuda.version("13"), cuda.version("12.9"), key("rc").is_("True")]
conditions = st.recursive(
    st.sampled_from([*ATOMS, cross, python_is("3.12"), python_from("3.13")]),
    lambda inner: st.builds(c.all_of, inner, inner) | st.builds(c.any_of, inner, inner) | inner.map(lambda one: ~one),
)
variants = st.fixed_dictionaries(
    {
        "target_platform": st.sampled_from(sorted(c.SUBDIRS)),
        "build_platform": st.just("linux-64"),
        "cuda_compiler_version": st.sampled_from(["None", "12.9", "13"]),
        "rc": st.sampled_from(["True", "false"]),
        "python": st.sampled_from(["3.9", "3.12", "3.14"]),
    }
)


@given(conditions, conditions, variants)
def test_simplifying_keeps_the_meaning(a, b, variant):
    first, second = c.holds(a, variant), c.holds(b, variant)
    assert [c.holds(one, variant) for one in (a & b, a | b, ~a)] == [first and second, first or second, not first]


@given(conditions, variants)
def test_a_selector_reads_back(condition, variant):
    assert c.holds(parse_selector(as_selector(condition)), variant) == c.holds(condition, variant)


@given(st.lists(conditions, max_size=4), variants)
def test_first_match_takes_the_first_and_no_other(tests, variant):
    entries = Flattener("1")(first_match(*(when(test, n) for n, test in enumerate(tests)), -1), int, "", Entry(None))
    wanted = next((n for n, test in enumerate(tests) if c.holds(test, variant)), -1)
    assert [entry.value for entry in entries if c.holds(entry.condition, variant)] == [wanted]


@given(
    st.lists(
        st.builds(Arch, st.integers(3, 12), st.integers(0, 9), st.sampled_from(["", "a", "f"]), st.booleans()),
        min_size=1,
    ),
    st.sampled_from(["TORCH_CUDA_ARCH_LIST", *CMAKE_VARIABLES]),
)
def test_an_arch_list_reads_back(archs, variable):
    assert list(read_archs(format_archs(archs, variable), variable)) == archs
