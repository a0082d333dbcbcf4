"""Replays a feedstock's merged changes through `generate --absorb`, and counts those that need a person.

    python benchmarks/absorb.py PATH/TO/A/CLONE [--changes 30] [--before N] [--jobs N]

The recipe is adopted once, before the oldest change. Each change then replaces the feedstock's files as its pull
request did, and one model is carried through all of them. After a refusal the recipe is adopted anew.
"""

import argparse
import difflib
import io
import shutil
import subprocess
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from feedwright import FeedwrightError, Project, absorb, adopt, generate
from feedwright.documents.wording import with_notice


def git(clone, *args):
    return subprocess.check_output(["git", "-C", clone, *args])


def check_out(clone, commit, root, jobs):
    """Lays a commit's files under the model, and returns the text of its recipe file."""
    ours = {path: path.read_bytes() for name in ("model.py", "feedwright.lock") for path in root.glob(f"recipe/{name}")}
    shutil.rmtree(root)
    with tarfile.open(fileobj=io.BytesIO(git(clone, "archive", commit, "recipe", ".ci_support"))) as archive:
        archive.extractall(root, filter="tar")
    variants = sorted(root.glob(".ci_support/*.yaml"))
    kept = [variants[at * (len(variants) - 1) // max(jobs - 1, 1)] for at in range(jobs)] or variants
    for path in set(variants).difference(kept):
        path.unlink()
    file = Project.open(root).meta_file
    for path, content in ours.items():
        path.write_bytes(content)
    text = file.read_text()
    file.write_text(with_notice(text) if ours else text)
    return text


def adopt_anew(root):
    (root / "recipe/model.py").unlink(missing_ok=True)
    assert not adopt(Project.open(root), handover=False).left_over
    generate(Project.open(root))


def changed_lines(old, new):
    return sum(line[0] in "+-" for line in list(difflib.unified_diff(old.splitlines(), new.splitlines(), n=0))[2:])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone")
    parser.add_argument("--changes", type=int, default=30)
    parser.add_argument("--before", type=int, default=0, help="leave out this many of the newest")
    parser.add_argument(
        "--jobs", type=int, default=0, help="prove in this many jobs, spread over the matrix, not in all"
    )
    options = parser.parse_args()
    listing = [
        "log",
        "--first-parent",
        "--format=%h",
        f"--skip={options.before}",
        f"-{options.changes}",
        "--",
        "recipe",
    ]
    commits = git(options.clone, *listing).decode().split()[::-1]
    refused = 0
    with TemporaryDirectory() as scratch:
        root, model = Path(scratch), Path(scratch, "recipe/model.py")
        text = check_out(options.clone, f"{commits[0]}^", root, options.jobs)
        adopt_anew(root)
        print("commit    recipe lines  model lines  result")
        for commit in commits:
            earlier, code = text, model.read_text()
            text = check_out(options.clone, commit, root, options.jobs)
            try:
                done = absorb(Project.open(root))
                assert Project.open(root).meta_file.read_text() == with_notice(text), "the edited file must stay"
                result = (
                    "; ".join([f"proved in {len(done.jobs)} jobs", *done.notes]) if done.diff else "nothing to absorb"
                )
            except FeedwrightError as error:
                refused, result = refused + 1, f"NEEDS A PERSON: {error}"
                adopt_anew(root)
            sizes = f"{changed_lines(earlier, text):12}  {changed_lines(code, model.read_text()):11}"
            print(f"{commit:8}  {sizes}  {result}", flush=True)
    print(f"{refused} of {len(commits)} need a person")


if __name__ == "__main__":
    main()
