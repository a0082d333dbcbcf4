"""Reads the examples out of the docs, and runs them as they are written."""

import re
import subprocess
import sys
from pathlib import Path

from support import ROOT

from feedwright.system.environments import on_path

_AUTHOR = {f"GIT_{who}_{what}": "t@example.invalid" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


def text_of(page):
    return (ROOT / "docs" / page).read_text()


def commands(page):
    """Lines of code that call feedwright, without their comments. A synopsis, which has brackets, is left out."""
    lines = re.findall(r"^(?:\$ |    (?:\$ )?)((?:\w+=\S+ |cd .*)?feedwright .*?)(?:  +#.*)?$", text_of(page), re.M)
    return [line for line in lines if "[" not in line]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(page), re.DOTALL)


def shell(folder, *lines, expect=0, **variables):
    """One shell, which stops at a failure. Returns all that it printed."""
    env = on_path(Path(sys.prefix)) | _AUTHOR | variables
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(["bash", "-ec", "\n".join(lines)], cwd=folder, env=env, text=True, check=False, **pipes)
    assert done.returncode == expect, done.stdout
    assert "Traceback (most recent call last)" not in done.stdout
    return done.stdout


def python(folder, page, before="", after=""):
    """The page's one Python example, with the lines that give it its inputs and show its results."""
    [example] = blocks(page, "python")
    return subprocess.check_output([sys.executable, "-c", f"{before}\n{example}\n{after}"], cwd=folder, text=True)
