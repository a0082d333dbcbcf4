"""Which spellings count as a use of a variant key. conda-build's own functions are the judge."""

import json
import subprocess

from checks.check_support import checked, small_model, summary
from support import write

from feedwright.project import Project
from feedwright.project.modelled import seen_in_script
from feedwright.system.tools import CONDA_BUILD

IN_SCRIPT = ["a ${my_k}", "a $my_k b", '"$my_k"', "$my_k/x", "${my_k:-x}", "${my_k%.*}", "$a ${my_k}", "$a\n# ${my_k}"]
JUDGE = """
import json, pathlib, sys
from conda_build import variants
def in_script(text):
    pathlib.Path("s.sh").write_text(text)
    return bool(variants.find_used_variables_in_shell_script(["my_k"], "s.sh"))
print(json.dumps([in_script(text) for text in json.load(sys.stdin)]))
"""


def test_spellings_agree_with_conda_build(tmp_path):
    command = [CONDA_BUILD.program("python"), "-c", JUDGE]
    said = subprocess.check_output(command, input=json.dumps(IN_SCRIPT), text=True, cwd=tmp_path)
    assert [seen_in_script("my_k", text, ".sh") for text in IN_SCRIPT] == json.loads(said)


def test_a_key_that_jinja_reads_unseen(tmp_path):
    meta = "package:\n  name: one\n  version: 1\nabout:\n  summary: {{ 'x' ~ mode }}\n"
    write(tmp_path, {"meta.yaml": meta, "conda_build_config.yaml": "mode:\n  - a\n  - b\n"})
    assert summary(checked(tmp_path)) == [("key-unseen", "error", 5)]
    assert checked(write(tmp_path, {"meta.yaml": meta.replace("'x' ~ ", "")})) == []


def test_a_key_that_only_a_sourced_helper_reads(tmp_path):
    files = {
        "meta.yaml": "package:\n  name: one\n  version: 1\n",
        "conda_build_config.yaml": "mode:\n  - a\n  - b\nidle:\n  - a\n  - b\n",
        "build.sh": 'source "$RECIPE_DIR/helper.sh"\n',
        "helper.sh": "true\nmake ${mode}\n",
    }
    assert summary(checked(write(tmp_path, files))) == [("key-unseen", "error", 2)]
    write(tmp_path, {"build.sh": ': "${mode}"\n' + files["build.sh"]})
    assert checked(tmp_path) == []


def test_a_key_that_only_an_outputs_script_reads(tmp_path):
    meta = "package:\n  name: one\n  version: 1\noutputs:\n  - name: two\n    script: two.sh\n"
    write(tmp_path, {"meta.yaml": meta, "two.sh": 'make "${mode}"\n', "conda_build_config.yaml": "mode:\n- a\n- b\n"})
    assert len(Project.open(tmp_path).resolve_one("*").outputs) == 1
    assert summary(checked(tmp_path)) == [("key-unseen", "error", 1)]


def test_a_key_in_a_models_step(tmp_path):
    steps = {"recipe/steps/s.sh": 'make "$mode"\n'}
    small_model(tmp_path, 'steps=when(unix, Step("s"))', variants="mode:\n  - a\n  - b\n", files=steps)
    assert summary(checked(tmp_path)) == [("key-unseen", "error", 1)]


def test_faults_of_the_text_are_found_although_it_does_not_render(tmp_path):
    write(tmp_path, {"meta.yaml": "package:\n  name: one  # [linxu]\n  version: {{ 1 +\nbuild:\n  script_env: ['A']\n"})
    assert {one.rule for one in checked(tmp_path)} == {"recipe-invalid", "unknown-name", "selector-accidental"}


V1 = """recipe:
  name: one
  version: "1.0"
outputs:
  - staging:
      name: core
    build:
      script:
        content: make VERSION=$PKG_VERSION
  - package:
      name: one
    inherit: core
    requirements:
      host:
        - if: linux and aarch46
          then: zlib
"""


def test_a_v1_recipe(tmp_path):
    assert ("unknown-name", "error", 15) in summary(checked(write(tmp_path, {"recipe.yaml": V1})))
    write(tmp_path, {"recipe.yaml": V1.replace("aarch46", "aarch64")})
    assert summary(checked(tmp_path)) == [("staging-variable", "error", 9)]
    passed = V1.replace("        content:", '        env:\n          PKG_VERSION: "1.0"\n        content:')
    assert checked(write(tmp_path, {"recipe.yaml": passed.replace("aarch46", "aarch64")})) == []
