from hypothesis import given
from hypothesis import strategies as st

from feedwright.runtime import handover

ANCHOR = {
    "include": "/host/include/python3.12",
    "site": "/host/lib/python3.12/site-packages",
    "numpy": "",
}
keys = st.from_regex(r"(USE_|CMAKE_|Protobuf_|PYTHON_BUILD_)[A-Z]{1,6}", fullmatch=True)
values = st.lists(
    st.sampled_from(["3.12", "3;12", "cpython-312", "/host/lib/python3.12", "/", ";", " ", ":A=", "é", "\\"])
)


@given(st.dictionaries(keys, values.map("".join)))
def test_entries_that_are_not_pythons_survive_to_the_byte(entries):
    kept = "".join(f"//About {key}\n{key}:STRING={value}\n\n" for key, value in entries.items())
    dropped = "//Two lines\n// of help\n_Python_INTERPRETER_PROPERTIES:INTERNAL=Python;3;12\n"
    assert handover.retarget({"python": ANCHOR, "settings": {}, "cache": dropped + kept + dropped}) == kept


def test_paths_inside_the_anchors_folders_move_whole():
    cache = f"CMAKE_PREFIX_PATH:PATH=/host;{ANCHOR['site']}/pybind11;{ANCHOR['site']}-other\n"
    moved = f"CMAKE_PREFIX_PATH:PATH=/host;{handover.python_facts()['site']}/pybind11;{ANCHOR['site']}-other\n"
    assert handover.retarget({"python": ANCHOR, "settings": {}, "cache": cache}) == moved
