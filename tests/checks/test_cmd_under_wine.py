# ruff: noqa: E501
"""What the rules and the reader say of batch files, held against what Wine's cmd does with them."""

import random
import re

import pytest
from checks.check_support import checked, small_model
from emit.shells import dos, needs_wine, run_cmd
from support import write

from feedwright.resolved import Job, Script
from feedwright.scripts.cmd import Cmd

pytestmark = needs_wine

FAIL = "cmd /c exit 3"
LATE = "setlocal EnableDelayedExpansion\n"
# Each has its rule, a script, a part of it that is wrong, and the mend of that. The mended script prints "meant".
CLAIMS = {
    "lost caret": ("cmd-syntax", "echo me\n  -ant", "me\n  -", "me^\n"),
    "else on its own line": ("cmd-syntax", "if a == b (\necho no\n)\nelse (\necho meant\n)", ")\nelse", ") else"),
    "one sign in if": ("cmd-syntax", 'if "a" = "a" echo meant', " = ", " == "),
    "for without do": ("cmd-syntax", "for %%a in (meant) echo %%a", ") ", ") do "),
    "for with one sign": ("cmd-syntax", "for %a in (meant) do echo %a", "%a", "%%a"),
    "for option": ("cmd-syntax", 'for /f "token=2" %%a in ("a meant") do echo %%a', "token=", "tokens="),
    "hash": ("cmd-syntax", "# a note\necho meant", "#", "REM"),
    "export": ("cmd-syntax", "export A=meant\necho %A%", "export", "set"),
    "bare assignment": ("cmd-syntax", "A=meant\necho %A%", "A=", "set A="),
    "dollar": ("cmd-syntax", "set PREFIX=meant\nset A=$PREFIX\necho %A%", "$PREFIX", "%PREFIX%"),
    "backslash": ("cmd-syntax", "set A=me \\\nant\necho %A%", " \\", "^"),
    "single quotes": ("cmd-syntax", "call second.bat -c 'a b' meant", "'a b'", '"a b"'),
    "ampersand": ("cmd-syntax", "call second.bat 1 'a&b' meant", "'a&b'", '"a&b"'),
    "blank before sign": ("cmd-syntax", "set A =meant\necho %A%", " =", "="),
    "quotes in value": ("cmd-syntax", 'set A=me\nset A="%A%ant"\necho %A%', 'A="%', '"A=%'),
    "slash": ("cmd-syntax", "type dir/meant.txt", "/", "\\"),
    "rmdir wildcard": ("cmd-syntax", "md gone 2>nul\nrd gon*\nif not exist gone echo meant", "gon*", "gone"),
    "copy joins": ("cmd-syntax", "copy c++.txt out.txt >nul\ntype out.txt", "c++.txt", '"c++.txt"'),
    "caret in quotes": ("cmd-syntax", 'call second.bat 1 "a ^\n meant', '"a', '"a"'),
    "open quote": ("cmd-syntax", 'call second.bat 1 "a meant', '"a', '"a"'),
    "comment after": ("cmd-syntax", "call second.bat 1 2 REM note meant", "REM note ", ""),
    "no label": ("cmd-syntax", "goto ned\n:end\necho meant", "ned", "end"),
    "no label to call": ("cmd-syntax", "call :ned\nexit /b\n:end\necho meant", "ned", "end"),
    "early bracket": ("cmd-syntax", "if a == b (\necho (no)\necho no\n)\necho meant", "(no)", "^(no^)"),
    "open block": ("cmd-syntax", "if a == a (\necho meant\nrem end", "rem end", ")"),
    "lost percent": ("cmd-syntax", "set ABC=meant\necho %ABC", "%ABC", "%ABC%"),
    "errorlevel 0": ("cmd-syntax", f"{FAIL}\nif errorlevel 0 (echo no) else echo meant", "errorlevel 0", "not errorlevel 1"),
    "status on its line": ("cmd-syntax", f"{FAIL} & if %ERRORLEVEL% neq 0 echo meant", "%ERRORLEVEL% neq 0", "errorlevel 1"),
    "caret before if": ("cmd-syntax", f"{FAIL} ^\nif errorlevel 1 echo meant", " ^", ""),
    "label in block": ("cmd-syntax", "if a == a (\necho meant\n:: note\n)", "::", "REM"),
    "not delayed": ("cmd-syntax", "set AB=meant\necho !AB!", "set AB", f"{LATE}set AB"),
    "extra quote": ("cmd-slip", 'set "A="meant"\necho %A%', '="', "="),
    "single quotes in value": ("cmd-slip", "set A='meant'\necho %A%", "'", ""),
    "value for name": ("cmd-slip", "set B=C\nset %B%=meant\necho %B%", "set %B%", "set B"),
    "plus": ("cmd-slip", "set A=me\nset A+=ant\necho %A%", "A+=", "A=%A%"),
    "set -e": ("cmd-slip", "set -e\necho meant", "set -e\n", ""),
    "dash option": ("cmd-slip", "md old 2>nul\nrmdir -rf old\necho meant", "-rf", "/s /q"),
    "one side quoted": ("cmd-slip", 'set A=b\nif "%A%" == b echo meant', "== b", '== "b"'),
    "name for value": ("cmd-slip", 'set AB=b\nif "AB" == "b" echo meant', '"AB"', '"%AB%"'),
    "without call": ("cmd-status", "nothing.bat\ncd .\necho meant", "nothing", "call nothing"),
    "unchecked": ("cmd-status", "ninja 2>nul\ncd .\necho went on", "\ncd", "\nif errorlevel 1 (echo meant& exit /b)\ncd"),
    "stale variable": ("cmd-stale-read", f"{LATE}if a == a (\nset AB=meant\necho %AB%\n)", "%AB%", "!AB!"),
    "stale status": ("cmd-stale-read", f"if a == a (\n{FAIL}\nif %ERRORLEVEL% neq 0 echo meant\n)", "%ERRORLEVEL% neq 0", "errorlevel 1"),
    "stale after or": ("cmd-stale-read", f"{LATE}{FAIL} || if %ERRORLEVEL% == 3 echo meant", "%ERRORLEVEL%", "!ERRORLEVEL!"),
    "stale on its line": ("cmd-stale-read", "set AB=meant& echo %AB%", "& ", "\n"),
}  # fmt: skip
WINE_ACCEPTS = ("slash", "early bracket", "open block", "label in block")
"""Wine's parser is laxer than cmd is documented to be, so these claims are not held against it."""
FILES = {"second.bat": "@echo %3\r\n", "nothing.bat": "@rem\r\n", "dir/meant.txt": "meant", "c++.txt": "meant"}


def printed(folder, scripts):
    """Runs each script in a cmd of its own, and returns what it printed."""
    texts = {f"{index}.bat": f"@echo off\n{text}\n" for index, text in enumerate(scripts)}
    texts["all.bat"] = "".join(f"@cmd /d /c {dos(folder / name)} > {name}.out 2>&1\n" for name in texts)
    write(folder, {name: text.replace("\n", "\r\n") for name, text in texts.items()} | FILES)
    run_cmd(folder / "all.bat", {}, folder, timeout=600)
    return [(folder / f"{index}.bat.out").read_text(errors="replace").strip("\n") for index in range(len(scripts))]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """For each claim and then its mend, the rules that it breaks and what Wine prints."""
    scripts = [text for _, wrong, old, new in CLAIMS.values() for text in (wrong, wrong.replace(old, new))]
    files = {f"recipe/steps/case{index}.bat": f"{text}\n" for index, text in enumerate(scripts)}
    found = checked(small_model(tmp_path_factory.mktemp("model"), files=files), style=False)
    places = [(one.rule, each.place.file) for one in found for each in (one, *one.also)]
    rules = [{rule for rule, file in places if file.endswith(name.removeprefix("recipe"))} for name in files]
    both = list(zip(rules, printed(tmp_path_factory.mktemp("cmd"), scripts), strict=True))
    return dict(zip(CLAIMS, zip(both[::2], both[1::2], strict=True), strict=True))


@pytest.mark.parametrize("name", CLAIMS)
def test_what_is_reported_goes_wrong_and_its_mend_does_not(outcomes, name):
    (rules, output), mended = outcomes[name]
    assert CLAIMS[name][0] in rules
    assert output != "meant" or name in WINE_ACCEPTS
    assert mended == (set(), "meant")


WRITTEN = [
    "set V_A=a b \nset V_B=%V_A%c",
    "set V_A=a & set V_B=b",
    'set "V_A=a" ignored',
    'set V_A="a b"',
    "set V_A=a^&b^^c",
    'set "V_A=a^&b"',
    "set V_A=a ^\nb",
    "set V_A=100%%",
    "set V_A=a\nset V_B=!V_A!",
    f"{LATE}set V_A=a\nset V_B=!V_A!",
    f"{LATE}set V_A=a\nendlocal\nset V_B=b",
    "set V_A=a\nsetlocal\nset V_A=b\nset V_B=b\nendlocal",
    "setlocal\nset V_A=a\nendlocal & set V_B=%V_A%",
    "call :sub\ngoto end\n:sub\nsetlocal\nset V_A=a\nexit /b\n:end\nset V_B=b",
    "call :sub a\ngoto end\n:sub\nset V_A=%1\ngoto :eof\n:end",
    "goto END\nset V_A=a\n:end a remark\nset V_B=b",
    "set V_A=a\nset v_a=\nset V_B=b",
    "set V_A=aBab\nset V_B=%V_A:b=c%\nset V_C=%V_A:~1,-1%\nset V_D=%V_A:~-3,2%",
    "if 010 equ 8 (set V_A=a) else set V_A=b",
    'if "9" lss "10" (set V_A=a) else set V_A=b',
    "if -2 lss -1 (set V_A=a) else set V_A=b",
    "if a lss B (set V_A=a) else set V_A=b",
    "if a == b set V_A=a& set V_B=b",
    "set V_A=a >nul",
    "set V_A=a\nif defined V_A (set V_B=b) else (set V_B=c)",
    "set V_A=1\nset /a V_A+=1",
    "for %%a in (x y) do set V_A=%%a",
]


def drawn(seed):
    draw, names = random.Random(seed), ["V_A", "V_B", "V_C"]

    def word():
        name = draw.choice(names)
        return draw.choice(["a", "B", "ab", "7", "12", f"%{name}%", f"!{name}!", f"%{name}:a=x%", f"q%{name}:~0,1%"])

    def lines(depth):
        return "\n".join(line(depth) for _ in range(draw.randint(1, 3)))

    def line(depth):
        if depth == 2 or draw.random() < 0.6:
            return draw.choice(['set "{}={}"', "set {}={}"]).format(draw.choice(names), word() + word())
        test = draw.choice(
            [f'"{word()}" == "{word()}"', f"{draw.randint(5, 12)} {draw.choice(['lss', 'geq', 'neq'])} 10"]
        )
        otherwise = draw.choice(["", f" else (\n{lines(depth + 1)}\n)"])
        return f"if {draw.choice(['', 'not ', '/i '])}{test} (\n{lines(depth + 1)}\n){otherwise}"

    return f"{LATE}set V_A=ab\nset V_B=b\nset V_C=a\n{lines(0)}\n{lines(0)}"


def test_the_reader_knows_no_value_that_cmd_does_not_have(tmp_path):
    scripts, differing, known = [*WRITTEN, *map(drawn, range(30))], [], 0
    for text, output in zip(scripts, printed(tmp_path, [f"{text}\nset V_" for text in scripts]), strict=True):
        real = {name.upper(): value for name, value in re.findall(r"(?im)^(V_\w+)=(.*)$", output)}
        reader = Cmd(Job("win-64", "win-64", "win-64", {}), tmp_path, {})
        reader.follow([Script("", ".bat", f"{text}\n")])
        read = dict.fromkeys(real, "") | {name: one.value.literal for name, one in reader.variables.items()}
        sure = {name: value for name, value in read.items() if value is not None}
        known += len(sure)
        differing += [
            (text, name, value, real.get(name, "")) for name, value in sure.items() if value != real.get(name, "")
        ]
    assert differing == []
    assert known > 110
