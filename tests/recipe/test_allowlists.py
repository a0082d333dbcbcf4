"""The `*_allowlist` keys of conda-build 26.5, and the `*_whitelist` keys that go in 27.3."""

import pytest
from emit.shells import flat_of, texts_of
from recipe.pytorch_project import values
from ruamel.yaml import YAML
from support import feedwright, write

from feedwright.model import Output
from feedwright.project import Project

META = """\
package:
  name: allowed
  version: 1.0
source:
  url: https://example.org/allowed.tar.gz
  sha256: {sha256}
build:
  number: 0
{keys}
about:
  home: https://example.org
  summary: Needs a library that no package has
  license: MIT
  license_file: LICENSE
"""
OLD = "  missing_dso_whitelist:\n    - '*/libdriver.so'\n  runpath_whitelist:\n    - /opt/driver"
NEW = OLD.replace("whitelist", "allowlist")
BOTH = f"{OLD.replace('driver', 'other')}\n{NEW}"


def project(folder, keys):
    return write(folder, {"recipe/meta.yaml": META.format(keys=keys, sha256="a" * 64), "recipe/build.sh": "true\n"})


@pytest.mark.parametrize("keys", [NEW, BOTH], ids=["new", "both"])
def test_the_new_keys_mean_what_the_old_ones_did_and_override_them(tmp_path, keys):
    old, new = project(tmp_path / "old", OLD), project(tmp_path / "new", keys)
    [allowed] = Project.open(new).resolve()[0].outputs[0].lists["build.missing_dso_whitelist"]
    assert allowed.value in (new / "recipe/meta.yaml").read_text().split("\n")[allowed.place.line - 1]
    assert "driver" not in feedwright("-C", new, "diff", old).stdout
    assert "libdriver" in feedwright("-C", new, "diff", project(tmp_path / "none", ""), expect=None).stdout

    feedwright("-C", new, "adopt")
    assert "runpath_allowlist" in (new / "recipe/model.py").read_text()
    assert values(Project.open(new).resolve()[0].outputs[0], "build.missing_dso_whitelist") == ["*/libdriver.so"]


def test_a_model_may_use_either_name_and_each_format_gets_the_keys_that_it_reads():
    other = Output("other", missing_dso_allowlist="a.so", missing_dso_whitelist="b.so", runpath_allowlist="/opt")
    texts = texts_of(flat_of([Output("core"), other]))
    outputs = texts["meta.yaml"].partition("outputs:")[2].partition("\nabout:")[0]
    section = YAML(typ="safe").load(outputs)[1]["build"]
    assert section["missing_dso_allowlist"] == section["missing_dso_whitelist"] == ["b.so", "a.so"]
    assert section["runpath_allowlist"] == section["runpath_whitelist"] == ["/opt"]
    linking = YAML(typ="safe").load(texts["recipe.yaml"])["outputs"][-1]["build"]["dynamic_linking"]
    assert linking == {"missing_dso_allowlist": ["b.so", "a.so"], "rpath_allowlist": ["/opt"]}


def test_the_overlinking_check_and_the_audit_honour_them(tmp_path):
    tools = "\nrequirements:\n  build:\n    - {{ compiler('c') }}\n    - {{ stdlib('c') }}"
    script = """echo 'int driver(void) { return 0; }' | $CC -xc - -shared -o libdriver.so
mkdir -p $PREFIX/lib
echo 'int driver(void); int f(void) { return driver(); }' | $CC -xc - -shared -fPIC -L. -ldriver -o $PREFIX/lib/libf.so
"""
    variants = "c_compiler: gcc\nc_compiler_version: 14\nc_stdlib: sysroot\nc_stdlib_version: 2.28\n"
    write(tmp_path, {"recipe/build.sh": script, "conda_build_config.yaml": variants})

    def built(keys, expect):
        write(tmp_path, {"recipe/meta.yaml": f"package:\n  name: allowed\n  version: 1\nbuild:\n{keys}{tools}\n"})
        said = feedwright("-C", tmp_path, "build", expect=expect).stderr
        return said + next(tmp_path.glob("output/logs/*.log")).read_text()

    assert "libdriver.so found in the whitelist" in built(BOTH, 0)
    assert "libdriver.so not found in packages" in built(f"{OLD}\n{NEW.replace('driver', 'other')}", 7)
