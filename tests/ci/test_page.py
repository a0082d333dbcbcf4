from html.parser import HTMLParser
from itertools import pairwise

from ci_support import HOSTILE, package, report
from hypothesis import given
from hypothesis import strategies as st
from support import write

from feedwright.building.page import _lanes, all_findings, render_page
from feedwright.building.report import Job, Outcome, Phase
from feedwright.ci.summary import as_markdown
from feedwright.errors import Place
from feedwright.findings import Finding
from feedwright.system.units import duration, size


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


def worded(text):
    """A failed run with `text` wherever a user's text can stand."""
    finding = Finding(text, "error", text, Place(text, 1), text, (text,))
    job = Job(id=text, status="failed", error=text, log="logs/job.log", phases=[Phase(text, "compile", 0, 9)])
    made = package(
        text, text, version=text, build=text, file=f"javascript:{text}", slowest=[(text, 1)], findings=[finding]
    )
    steps = [Outcome(text, "failed", 1, text, text)]
    return report(
        [job],
        status="failed",
        narrowed=[text],
        outputs=[made],
        steps=[Outcome("build", "failed", 1, text)],
        smoke=steps,
    )


def test_users_text_stays_text(tmp_path):
    pages = []
    for text in ("plain", HOSTILE):
        write(tmp_path, {"logs/job.log": f"</pre>{text}\x1b[31m\n".encode() + b"\xff\n"})
        pages.append(Page(render_page(worded(text), tmp_path)))
    plain, hostile = ([(tag, list(attributes)) for tag, attributes in page.tags] for page in pages)
    assert hostile == plain
    assert f"</pre>{HOSTILE}" in pages[1].text
    assert not {tag for tag, _ in hostile} & {"script", "link", "img"}
    assert not [one for _, one in pages[1].tags if ":" in one.get("href", "")]


def test_the_summary_keeps_its_tables_and_fences():
    lines = as_markdown(worded(f"{HOSTILE}\n```\n# title")).splitlines()
    fenced = [number for number, line in enumerate(lines) if line.startswith("````")]
    assert len(fenced) == 4
    outside = "\n".join(lines[: fenced[0]] + lines[fenced[-1] + 1 :])
    assert "\\<script\\>" in outside
    assert "<script>" not in outside
    assert " \\| \\`\\`\\` \\[a\\](b)" in outside
    assert "\n# title" not in outside


def test_a_huge_run_gives_a_summary_that_github_takes():
    findings = [Finding("rule", "warning", f"{number} {'x' * 2000}") for number in range(2000)]
    text = as_markdown(report(findings=findings))
    assert len(text.encode()) < 2**20
    assert "And 1800 more" in text


def test_the_excerpt_is_the_bounded_end_of_the_log_that_failed(tmp_path):
    long = "".join(f"line {number}\n" for number in range(100_000)) + "y" * 3000 + "\nthe end\n"
    write(tmp_path, {"logs/a.log": "compiled well\n", "logs/a.core-1.log": long})
    job = Job(id="a", status="failed", log="logs/a.log", error_log="logs/a.core-1.log")
    html = render_page(report([job], status="failed"), tmp_path)
    assert "line 99999" in html
    assert "the end" in html
    assert "compiled well" not in html
    assert len(html) < 15_000


def test_the_figures(tmp_path):
    job = Job(id="j", status="built", seconds=7200, cache_hits=3000, cache_misses=1000, peak_memory=12 * 10**9)
    job.phases = [Phase("compiling core", "compile", 1800, 5400)]
    core = package("core", "j", core_objects=900, core_objects_recompiled=0, slowest=[("a/slow.cu.o", 754)])
    binding = package("binding", "j", python="3.13", core_objects=900, core_objects_recompiled=7, size=2 * 10**6)
    page = Page(render_page(report([job], seconds=7200, outputs=[core, binding]), tmp_path))
    for said in ("Time 2 h", "compiled 1,000 3,000 cached (75%)", "recompiled 7 893 reused", "12.0 GB", "12 min 34 s"):
        assert said in page.text
    bar = next(one for _, one in page.tags if one.get("title") == "compiling core: 1 h")
    assert bar["style"] == "left:25.00%;width:50.00%"


def test_a_run_with_no_job_has_a_page(tmp_path):
    steps = [Outcome("check", "failed", 0.2, "the recipe has 1 error")]
    assert "the recipe has 1 error" in render_page(report([], status="failed", seconds=0, steps=steps), tmp_path)


def test_a_shared_finding_is_given_once_and_errors_first():
    made = [package(name, findings=[Finding("same", "warning", "m", subjects=(name,))]) for name in "ab"]
    found = all_findings(report(outputs=made, findings=[Finding("z", "error", "m")]))
    assert [(one.rule, one.subjects) for one in found] == [("z", ()), ("same", ("a", "b"))]


@given(st.lists(st.tuples(st.sampled_from(["compile", "test"]), st.integers(0, 90), st.integers(1, 10))))
def test_no_phase_hides_another(spans):
    lanes = _lanes([Phase("", kind, start, start + length) for kind, start, length in spans], 100)
    assert sum(map(len, lanes)) == len(spans)
    assert all(first.end <= second.start for lane in lanes for first, second in pairwise(lane))


def test_units_round_up_into_the_next():
    assert [duration(s) for s in (0, 9.96, 59.6, 3599.6, 3725)] == ["0 s", "10 s", "1 min", "1 h", "1 h 2 min"]
    assert [size(n) for n in (999, 999_600, 1_250_000_001)] == ["999 B", "1 MB", "1.3 GB"]
