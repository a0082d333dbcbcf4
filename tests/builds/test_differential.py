"""Recipes drawn at random give what conda-build itself gives, from nothing and after an edit.

conda-build runs on the project's own folder, with no part of feedwright between.
"""

import json
import os
import random
import subprocess
import tarfile
import zipfile

import pytest
from building import edit, report_of
from documented import shell
from support import feedwright, write

from feedwright.system.conda_build import engine_environment
from feedwright.system.environments import on_path
from feedwright.system.files import sha256_of
from feedwright.system.packages import members
from feedwright.system.tools import CONDA_BUILD

COMPARED_INFO = ("info/index.json", "info/paths.json", "info/test/", "info/licenses/", "info/run_exports.json")


class Draft:
    """Each method whose name begins with `with_` adds a feature, and returns an edit of its input."""

    def __init__(self, root):
        self.root, self.variables = root, {}
        self.version, self.sources, self.script, self.tests = (
            "1",
            [],
            ["mkdir -p $PREFIX/share", "cd $PREFIX/share"],
            [],
        )
        self.head, self.build, self.about, self.test_files, self.split = [], [], [], [], False

    def file(self, name):
        write(self.root, {name: "one\n"})
        return lambda: write(self.root, {name: "two\n"})

    def variable(self, name):
        self.variables[name] = "one"
        return lambda: self.variables.update({name: "two"})

    def with_environ(self):
        self.head.append("{% set chosen = environ.get('FROM_' ~ 'JINJA', 'unset') %}")
        self.about.append("summary: {{ chosen }}")
        self.build.append("run_exports: [{{ chosen }}]  # a comment, so that this is no selector (really)")
        return self.variable("FROM_JINJA")

    def with_a_selector_on_a_variable(self):
        self.build.append("number: 2  # [os.environ.get('IN_SELECTOR') == 'two']")
        return self.variable("IN_SELECTOR")

    def with_script_env(self):
        self.build.append("script_env:\n    - PASSED")
        self.script.append('echo "$PASSED" > passed')
        return self.variable("PASSED")

    def with_makeflags(self):
        self.script.append('echo "$MAKEFLAGS" > makeflags')
        return self.variable("MAKEFLAGS")

    def with_a_variant_beside_ci_support(self):
        write(self.root, {"recipe/conda_build_config.yaml": "level:\n  - one\n"})
        self.script.append("echo ${level} > level")
        return lambda: edit(self.root / "recipe/conda_build_config.yaml", "one", "two")

    def with_a_neighbour(self):
        self.script.append('where=$RECIPE_DIR/.; cp "$where./settings" neighbour')
        return self.file("settings")

    def with_a_file_two_levels_up(self):
        self.script.append('cp "$RECIPE_DIR/../../common" far')
        return self.file("../common")

    def with_a_note_that_a_glob_takes(self):
        self.script.append('cat "$RECIPE_DIR"/*.md > notes')
        return self.file("recipe/NOTES.md")

    def with_a_mode(self):
        write(self.root, {"recipe/tool.sh": b'tr -d "\r"\n'})
        (self.root / "recipe/tool.sh").chmod(0o555)
        self.script.append('cp -p "$RECIPE_DIR/tool.sh" .')
        return lambda: (self.root / "recipe/tool.sh").chmod(0o640)

    def with_a_link(self):
        (link := self.root / "recipe/alias").symlink_to("meta.yaml")
        self.script.append('readlink "$RECIPE_DIR/alias" > alias')
        return lambda: (link.unlink(), link.symlink_to("build.sh"))

    def with_a_licence(self):
        self.about.append("license_file: ../LICENSE.txt")
        return self.file("LICENSE.txt")

    def with_a_test_file(self):
        self.test_files.append("expected")
        self.tests.append("test -s expected")
        return self.file("recipe/expected")

    def with_a_link_script(self):
        write(self.root, {"recipe/post-link.sh": "touch $PREFIX/linked\n"})
        self.tests.append("test -f $PREFIX/linked")
        return lambda: write(self.root, {"recipe/post-link.sh": "exit 1\n"})

    def with_loaded_data(self):
        write(self.root, {"recipe/facts.json": '{"name": "one"}'})
        self.head.append("{% set facts = load_file_data('facts.json', from_recipe_dir=True) %}")
        self.tests.append("echo {{ facts.name }}")
        return lambda: edit(self.root / "recipe/facts.json", "one", "two")

    def with_a_patched_folder(self):
        write(self.root, {"folder/f": "0\n", "recipe/1.patch": "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-0\n+one\n"})
        self.sources.append("path: ../folder\n    folder: folder\n    patches:\n      - 1.patch")
        self.script.append("cp $SRC_DIR/folder/f patched")
        return lambda: edit(self.root / "recipe/1.patch", "one", "two")

    def with_a_folder_in_the_recipe(self):
        self.sources.append("path: a\n    folder: a")
        self.script.append("cp -a $SRC_DIR/a .")
        return self.file("recipe/a/f")

    def with_a_git_tag(self):
        write(self.root, {"repository/f": ""})
        shell(self.root / "repository", "git init", "git add .", "git commit -m 1", "git tag 1.0")
        self.sources.insert(0, "path: ../repository\n    folder: repository")
        self.version = "{{ GIT_DESCRIBE_TAG }}"
        return lambda: shell(self.root / "repository", "git commit --allow-empty -m 2", "git tag 2.0")

    def with_a_zip(self):
        def pack(text):
            with zipfile.ZipFile(self.root / "source.zip", "w") as archive:
                member = zipfile.ZipInfo("top/tool")
                member.external_attr = 0o100755 << 16
                archive.writestr(member, text)

        pack("one")
        self.sources.append("url: ../source.zip\n    folder: zipped")
        self.script.append("cp -a $SRC_DIR/zipped .")
        return lambda: pack("two")

    def with_a_tarball(self):
        with tarfile.open(file := self.root.parent / "source.tar.gz", "w:gz") as archive:
            archive.add(write(self.root.parent, {"packed/f": "one"}) / "packed", "top")
        self.sources.append(f"url: {file.as_uri()}\n    sha256: {sha256_of(file)}\n    folder: packed")
        self.script.append("cp $SRC_DIR/packed/f unpacked")
        return lambda: edit(self.root / "recipe/build.sh", " unpacked", " renamed")

    def with_several_outputs(self):
        self.split = True
        write(self.root, {"recipe/second.sh": "echo one > $PREFIX/second\n"})
        return lambda: edit(self.root / "recipe/second.sh", "one", "two")

    def save(self):
        def section(name, lines, lead=""):
            return [f"{name}:", *(f"  {lead}{line}" for line in lines)] if lines else []

        test = section("test", [*section("files", self.test_files, "- "), *section("commands", self.tests, "- ")])
        first = ["- name: a", "  files:", "    - share", *(f"  {line}" for line in test)]
        meta = [
            *self.head,
            *section("package", [f"name: {'split' if self.split else 'a'}", f"version: {self.version}"]),
            *section("source", self.sources, "- "),
            *section("build", self.build),
            *(section("outputs", [*first, "- name: b", "  script: second.sh"]) if self.split else test),
            *section("about", self.about),
        ]
        job = "target_platform:\n- linux-64\nchannel_sources:\n- conda-forge\n"
        texts = {"recipe/meta.yaml": meta, "recipe/build.sh": [*self.script, "touch always"]}
        write(
            self.root, {name: "\n".join([*lines, ""]) for name, lines in texts.items()} | {".ci_support/job.yaml": job}
        )


def contents(packages):
    found = {}
    for package in packages:
        for member in members(package):
            if not member.path.startswith("info/") or member.path.startswith(COMPARED_INFO):
                data = member.read_whole()
                if member.path == "info/index.json":
                    data = json.loads(data) | {"timestamp": 0}
                found[package.name, member.path] = (oct(member.mode), member.symlink, data)
    return found


def by_feedwright(draft):
    done = feedwright("-C", draft.root, "build", env=os.environ | draft.variables, expect=None)
    made = (draft.root / "output" / one["file"] for one in report_of(draft.root)["outputs"])
    return done.stderr if done.returncode else contents(made)


def by_conda_build(draft, folder):
    (channel := folder / "empty/noarch").mkdir(parents=True)
    (channel / "repodata.json").write_text("{}")
    options = ["-m", ".ci_support/job.yaml", "--croot", folder / "root", "--output-folder", folder / "made"]
    options += ["--package-format", "2", "--zstd-compression-level", "1", "--override-channels", "-c", channel.parent]
    command = [CONDA_BUILD.program("python"), "-m", "conda", "build", "recipe", *options]
    variables = on_path(CONDA_BUILD.prefix, engine_environment()) | draft.variables
    variables |= {"CONDA_PKGS_DIRS": str(folder / "packages"), "HOME": str(folder)}
    done = subprocess.run(command, cwd=draft.root, env=variables, capture_output=True, text=True, check=False)
    return done.stderr if done.returncode else contents(folder.glob("made/*/*.conda"))


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 42))])
def test_a_random_recipe_gives_what_conda_build_gives(tmp_path, seed):
    draw, draft = random.Random(seed), Draft(tmp_path / "home/project")
    (draft.root / "recipe").mkdir(parents=True)
    features = sorted(name for name in vars(Draft) if name.startswith("with_"))
    edited = features[seed % len(features)]  # so that a long run edits each
    others = draw.sample(features, draw.randint(3, 12))
    edits = {name: getattr(draft, name)() for name in sorted({edited, *others})}
    draft.save()

    before = by_feedwright(draft)
    assert isinstance(before, dict), before
    assert before == by_conda_build(draft, tmp_path / "first"), list(edits)
    edits[edited]()
    after, stock = by_feedwright(draft), by_conda_build(draft, tmp_path / "second")
    if isinstance(stock, str):
        assert (edited, "post-link" in after) == ("with_a_link_script", True), stock
    else:
        assert before != after == stock, (edited, list(edits))
