"""One project in both formats, with no compiler. `user` needs `base`, and `other` stands alone."""

import shlex

from support import write

FORMATS = ["v0", "v1"]
SCRIPT = """\
echo "build $PKG_NAME" >> {journal}
mkdir -p "$PREFIX/share"
echo "$FLAVOUR" > "$PREFIX/share/$PKG_NAME"
"""
META = """\
package:
  name: plain
  version: "1.0"
source:
  path: ../source
build:
  number: 3
outputs:
  - name: base
    script: install.sh
    build:
      string: {{ flavour }}_h{{ PKG_HASH }}_3
      script_env:
        - FLAVOUR={{ flavour }}
        - UPLOAD_TOKEN
    requirements:
      host:
        - {{ helper }}
    test:
      source_files:
        - data.txt
      files:
        - check.sh
      commands:
        - echo "test base" >> JOURNAL
        - bash check.sh
  - name: user
    script: install.sh
    requirements:
      run:
        - {{ pin_subpackage('base', exact=True) }}
    test:
      commands:
        - echo "test user" >> JOURNAL
        - test -f $PREFIX/share/base
  - name: other
    script: install.sh
    test:
      commands:
        - echo "test other" >> JOURNAL
about:
  license: MIT
"""
RECIPE = """\
recipe:
  name: plain
  version: "1.0"
source:
  path: ../source
build:
  number: 3
outputs:
  - package:
      name: base
    build:
      string: ${{ flavour }}_h${{ hash }}_3
      script:
        file: install.sh
        env:
          FLAVOUR: ${{ flavour }}
        secrets: SECRETS
    requirements:
      host:
        - ${{ helper }}
    tests:
      - files:
          source: [data.txt]
          recipe: [check.sh]
        script:
          - echo "test base" >> JOURNAL
          - bash check.sh
  - package:
      name: user
    build:
      script: install.sh
    requirements:
      run:
        - ${{ pin_subpackage('base', exact=True) }}
    tests:
      - script:
          - echo "test user" >> JOURNAL
          - test -f $PREFIX/share/base
  - package:
      name: other
    build:
      script: install.sh
    tests:
      - script:
          - echo "test other" >> JOURNAL
about:
  license: MIT
"""


def plain(folder, format, secrets="[]"):
    """Each script notes itself in a file outside the project, which `ran` reads."""
    journal = shlex.quote(str(folder / "journal"))
    name, text = ("meta.yaml", META) if format == "v0" else ("recipe.yaml", RECIPE)
    files = {
        f"recipe/{name}": text.replace("JOURNAL", journal).replace("SECRETS", secrets),
        "recipe/install.sh": SCRIPT.format(journal=journal),
        "recipe/check.sh": 'grep -q apples data.txt && test -f "$PREFIX/share/base"\n',
        "recipe/conda_build_config.yaml": "flavour:\n  - sweet\nhelper:\n  - tzdata\n",
        "source/data.txt": "apples\n",
    }
    return write(folder / "project", files)


def ran(project):
    """Returns the scripts that have run since the last call."""
    journal = project.parent / "journal"
    lines = journal.read_text().splitlines() if journal.exists() else []
    journal.unlink(missing_ok=True)
    return lines
