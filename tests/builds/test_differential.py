"""Recipes drawn at random give what conda-build or rattler-build itself gives, from nothing and after an edit.

The stock tool runs on the project's own folder, with no part of feedwright between.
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
from feedstocks.real_feedstocks import stock_rattler_build_command
from support import feedwright, write

from feedwright.system.cache import cache_dir
from feedwright.system.conda_build import engine_environment
from feedwright.system.environments import on_path
from feedwright.system.files import sha256_of
from feedwright.system.packages import members
from feedwright.system.tools import CONDA_BUILD

COMPARED_INFO = (
    "info/index.json",
    "info/paths.json",
    "info/test/",
    "info/tests/",
    "info/hash_input.json",
    "info/licenses/",
    "info/run_exports.json",
)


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
        self.tests.append("echo {{ chosen }}")  # the top level's run export reaches no output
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
        names = ("recipe/post-link.sh", "recipe/a-post-link.sh")  # an output's script bears its name
        write(self.root, dict.fromkeys(names, "touch $PREFIX/linked\n"))
        self.tests.append("test -f $PREFIX/linked")
        return lambda: write(self.root, dict.fromkeys(names, "exit 1\n"))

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
        self.write("meta.yaml", meta)

    def write(self, recipe_file, lines):
        job = "target_platform:\n- linux-64\nchannel_sources:\n- conda-forge\n"
        texts = {f"recipe/{recipe_file}": lines, "recipe/build.sh": [*self.script, "touch always"]}
        write(
            self.root, {name: "\n".join([*lines, ""]) for name, lines in texts.items()} | {".ci_support/job.yaml": job}
        )


class DraftV1(Draft):
    """This writes a recipe.yaml. A feature that the format lacks is None."""

    with_makeflags = with_a_link_script = with_loaded_data = with_a_git_tag = with_a_zip = with_a_licence = None

    def __init__(self, root):
        super().__init__(root)
        self.context, self.settings, self.needs, self.staged = ["unused: 0"], [], [], False

    def with_environ(self):
        self.context.append("chosen: ${{ env.get('FROM_JINJA', default='unset') }}")
        self.needs.append("run_exports: ['${{ chosen }}']")
        return self.variable("FROM_JINJA")

    def with_a_selector_on_a_variable(self):
        self.build.append("number: ${{ 2 if env.get('IN_SELECTOR') == 'two' else 0 }}")
        return self.variable("IN_SELECTOR")

    def with_script_env(self):
        self.settings.append("secrets: [PASSED]")
        self.script.append('echo "$PASSED" | cksum > passed')
        return self.variable("PASSED")

    def with_a_variant_beside_ci_support(self):
        self.settings.append("env:\n  level: ${{ level }}")
        return super().with_a_variant_beside_ci_support()

    def with_a_link(self):
        (link := self.root / "recipe/alias").symlink_to("recipe.yaml")
        self.script.append('readlink "$RECIPE_DIR/alias" > alias')
        return lambda: (link.unlink(), link.symlink_to("build.sh"))

    def with_a_licence_that_the_script_makes(self):
        self.about.append("license_file: MADE.txt")
        self.script.append('cp "$RECIPE_DIR/terms" "$SRC_DIR/MADE.txt"')
        return self.file("recipe/terms")

    def with_a_link_into_the_prefix(self):
        self.script.append('ln -s "$PREFIX/share/always" pointer')
        return lambda: edit(self.root / "recipe/build.sh", " pointer", " arrow")

    def with_listed_files(self):
        self.script.append("""trap 'find $PWD ! -type d ! -name left-out > $RATTLER_BUILD_PACKAGE_FILES' EXIT""")
        self.script.append("touch left-out")
        return lambda: edit(self.root / "recipe/build.sh", "touch left-out", "touch taken")

    def with_a_test_that_changes(self):
        self.tests.append("echo one")
        return lambda: edit(self.root / "recipe/recipe.yaml", "echo one", "echo two")

    def with_a_file_that_git_ignores(self):
        write(self.root, {"tree/.gitignore": "left\n", "tree/left": "", "tree/right": ""})
        shell(self.root, "git init")
        self.sources.append("path: ../tree\n    folder: tree")
        self.script.append("ls $SRC_DIR/tree > listed")
        return lambda: edit(self.root / "tree/.gitignore", "left", "right")

    def with_a_staging_output(self):
        self.staged = True
        write(self.root, {"recipe/first.sh": "echo one > $PREFIX/staged\necho one > left-behind\n"})
        self.script.append("cp $SRC_DIR/left-behind .")
        return lambda: edit(self.root / "recipe/first.sh", "one > left", "two > left")

    def save(self):
        def section(name, lines, lead=""):
            parts = (f"{lead}{line}".split("\n") for line in lines)
            return [f"{name}:", *(f"  {part}" for one in parts for part in one)] if lines else []

        sources = [one.replace("\n  ", "\n").replace("folder:", "target_directory:") for one in self.sources]
        test = [*section("script", self.tests, "- "), *section("files", section("recipe", self.test_files, "- "))]
        first = [
            *section("package", ["name: a", "version: 1"]),
            *section("source", sources, "- "),
            *section("build", [*self.build, *section("script", ["file: build.sh", *self.settings])]),
            *section("requirements", self.needs),
            *section("tests", ["\n  ".join(test)] if test else [], "- "),
            *section("about", self.about),
        ]
        staging = ["staging:", "  name: first", "build:", "  script: first.sh"]
        second = ["package:", "  name: b", "  version: 1", "build:", "  script: second.sh"]
        inherits = ["inherit: first"] if self.staged else []
        outputs = [*([staging] if self.staged else []), first + inherits, *([second + inherits] if self.split else [])]
        listed = section("outputs", ["\n  ".join(one) for one in outputs], "- ") if outputs[1:] else first
        self.write("recipe.yaml", [*section("context", self.context), *listed])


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


def by_rattler_build(draft, folder):
    command = stock_rattler_build_command(draft.root / "recipe/recipe.yaml", ".ci_support/job.yaml", folder / "made")
    variables = engine_environment() | draft.variables | {"RATTLER_CACHE_DIR": str(cache_dir("rattler-build"))}
    done = subprocess.run(command, cwd=draft.root, env=variables, capture_output=True, text=True, check=False)
    return done.stderr if done.returncode else contents(folder.glob("made/*/*.conda"))


@pytest.mark.parametrize(
    ("kind", "by_stock_tool"), [(Draft, by_conda_build), (DraftV1, by_rattler_build)], ids=["v0", "v1"]
)
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 42))])
def test_a_random_recipe_gives_what_the_stock_tool_gives(tmp_path, seed, kind, by_stock_tool):
    draw, draft = random.Random(seed), kind(tmp_path / "home/project")
    (draft.root / "recipe").mkdir(parents=True)
    features = sorted(name for name in dir(kind) if name.startswith("with_") and getattr(kind, name))
    edited = features[seed % len(features)]  # so that a long run edits each
    others = draw.sample(features, draw.randint(3, 12))
    edits = {name: getattr(draft, name)() for name in sorted({edited, *others})}
    draft.save()

    before = by_feedwright(draft)
    assert isinstance(before, dict), before
    assert before == by_stock_tool(draft, tmp_path / "first"), list(edits)
    edits[edited]()
    after, stock = by_feedwright(draft), by_stock_tool(draft, tmp_path / "second")
    if isinstance(stock, str):
        assert (edited, "post-link" in after) == ("with_a_link_script", True), stock
    else:
        assert before != after == stock, (edited, list(edits))
