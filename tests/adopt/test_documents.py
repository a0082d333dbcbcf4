"""A Document and its file, without a build tool. The random ones come from fixed seeds."""

import random
import re

import pytest
from ruamel.yaml import YAML

from feedwright.documents.kept import with_facts
from feedwright.documents.model_code import model_code
from feedwright.documents.reading import read_document
from feedwright.documents.wording import meaning, reworded
from feedwright.documents.writing import text_of
from feedwright.errors import ModelError
from feedwright.model import (
    KEPT,
    Comment,
    Document,
    Each,
    Field,
    If,
    Item,
    Let,
    Section,
    choose,
    compiler,
    cuda,
    expression,
    jinja,
    linux,
    osx,
    when,
)
from feedwright.project.documented import document_from

FILES = ("meta.yaml", "recipe.yaml")
WORDS = ["", *"-*&!%@`|>?,:#'\"\\é{}~=", "a", "a:", "(c)"]
WORDS += ["3.10", "1", "no", "true", "null", "0x1f", "1e3", "1:30", "2020-01-02"]
CONDITIONS = [linux, ~cuda, osx | cuda, linux & expression("a or b"), ~expression('"x" in y')]
AWKWARD = """\
{% set version = "1.0" %}
{% macro name(kind) -%}
lib{{ kind }}
{%- endmacro %}
{% set parts = [
    "a",  # [linux]
] %}
source:
{% if "rc" in version %}
- url: https://example.invalid/a/very/long/address/that/no/one/should/fold/across/lines/rc-{{ version }}.tar.gz
{% else %}
- url: https://example.invalid/{{ version }}.tar.gz
{% endif %}
  sha256: 0a0a

# above a section
build:  # beside a key
    script: >-
        make  # [linux]
        install
    entry_points: [one = a:b]
    string: "{{ name('x') }}"  # a reason  # [not win]

outputs:
    - name: cpu  # [cuda_compiler_version=="None"]
    - name: gpu  # [cuda_compiler_version!="None"]
      files:  # [unix]
          {% for part in parts %}
          - lib/{{ part }}*
          {% endfor %}
          #- left/out
"""


def text(draw):
    return " ".join(draw.choices(WORDS, k=draw.randint(1, 3)))


def entries(draw, file, depth):
    def one():
        match draw.randrange(8 if depth else 3):
            case 0:
                return [Comment(f"about {text(draw)}".strip()), "subject"]
            case 1:
                return f"{text(draw)} x{jinja('v')} {compiler('c')}"
            case 3 | 4:
                return when(draw.choice(CONDITIONS), entries(draw, file, depth - 1))
            case 5:
                return If(draw.choice(CONDITIONS), entries(draw, file, depth - 1), entries(draw, file, depth - 1))
            case 6:
                return Item([Field("name", text(draw)), Section("list", entries(draw, file, depth - 1))])
            case 7 if file == "meta.yaml":
                return [Let("w", text(draw)), Each("v", ["a", "b"], entries(draw, file, depth - 1))]
        return text(draw)

    return [one() for _ in range(draw.randint(1, 4))]


def drawn(seed, file):
    draw = random.Random(seed)
    return [Section(f"key{number}", entries(draw, file, 2)) for number in range(3)]


def through_python(written, file):
    document = read_document(written, file)
    return with_facts(document_from(model_code(document)), document)


@pytest.mark.parametrize("file", FILES)
def test_text_stays_text(file):
    draw = random.Random(1)
    texts = [text(draw) for _ in range(400)] + ["two\nlines\n", "no\nend", " indented\nblock\n", "gap\n\n", "a\tb"]
    written = text_of(Document(file, Section("list", texts)))
    for version in ((1, 1), (1, 2)):
        yaml = YAML(typ="safe", pure=True)
        yaml.version = version
        assert yaml.load(written) == {"list": texts}
    assert text_of(through_python(written, file)) == written


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("seed", range(25))
def test_a_file_comes_back_from_its_model_and_an_edit_touches_no_other_section(file, seed):
    sections = drawn(seed, file)
    written = text_of(Document(file, sections))
    assert text_of(through_python(written, file)) == written
    respaced = re.sub(r"(?m)^  ", "     ", written).replace("  # [", "      # [")
    assert meaning(respaced, file) == meaning(written, file)
    edited = Document(file, [sections[0], drawn(seed + 100, file)[1], sections[2]])
    merged = reworded(edited, respaced)
    assert meaning(merged, file) == meaning(text_of(edited), file)
    assert merged.partition("key1:")[0] == respaced.partition("key1:")[0]
    assert merged.partition("key2:")[2] == respaced.partition("key2:")[2]


def test_comments_loops_and_what_has_no_word_survive_without_the_original():
    code = model_code(read_document(AWKWARD, "meta.yaml"))
    assert 'Each("part", jinja("parts")' in code
    assert "when(~cuda, cpu)" in code
    again = text_of(through_python(AWKWARD, "meta.yaml"))

    def gist(written):
        return [re.sub(r"\s", "", line) for line in written.replace("not win", "unix").split("\n") if line]

    assert gist(again) == gist(AWKWARD)


def test_a_new_line_is_indented_as_its_neighbours_are():
    document = read_document(AWKWARD, "meta.yaml")
    code = model_code(document).replace('Comment("- left/out")', 'when(osx, "bin/tool")')
    merged = reworded(with_facts(document_from(code), document), AWKWARD)
    assert merged == AWKWARD.replace("#- left/out", "- bin/tool  # [osx]")


def test_a_branch_of_one_entry_becomes_a_list_only_when_it_grows():
    present = 'a:\n  - if: "linux"\n    then: b\n    else: c\n  - if: osx\n    then: d\n'
    document = Document("recipe.yaml", Section("a", [If(linux, ["b", "new"], "c"), when(osx, "d")]))
    assert reworded(document, present) == present.replace(" b\n", "\n      - b\n      - new\n")


def test_a_checksum_follows_its_url_when_sources_move():
    on_disk = read_document("source:\n  - url: a\n    sha256: aa\n  - sha256: bb\n    url: b\n", "meta.yaml")

    def sources(*urls):
        items = [Item([Field("url", url), Field("sha256", KEPT)]) for url in urls]
        return re.findall("sha256: (.*)", text_of(with_facts(Document("meta.yaml", Section("source", items)), on_disk)))

    assert (sources("b", "a"), sources("b"), sources("a", "moved")) == (["bb", "aa"], ["bb"], ["aa", "bb"])
    with pytest.raises(ModelError, match="no sha256 to keep"):
        sources("a", "b", "new")


def test_a_choice_gives_a_line_for_each_alternative():
    written = text_of(Document("meta.yaml", Field("string", f"{choose(when(linux, 'a'), 'b')}_0")))
    assert written == "string: a_0  # [linux]\nstring: b_0  # [not linux]\n"


@pytest.mark.parametrize(
    ("file", "part", "message"),
    [
        ("meta.yaml", Section("a", ["{{ b }}"]), "taken for Jinja"),
        ("recipe.yaml", Section("a", ["${{ b }}"]), "taken for Jinja"),
        ("meta.yaml", [Field("a", "b"), Comment("see [c]", beside=True)], "taken for a selector"),
        ("meta.yaml", Field("a", 3.10), "not a value"),
        ("meta.yaml", Section("a", [None]), "cannot hold"),
        ("recipe.yaml", Let("a", 1), "has no Let"),
        ("recipe.yaml", Section("a", when(linux, Field("b", 1))), "only the entries of a list"),
    ],
)
def test_a_mistake_is_reported_with_its_line(file, part, message):
    with pytest.raises(ModelError, match=message) as raised:
        text_of(Document(file, part))
    assert raised.value.place.file == __file__
