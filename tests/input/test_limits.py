"""The stated limits, with a cap on memory and CPU time: past one comes a refusal, and just below it an answer."""

import pytest
from checks.check_support import small_model
from support import feedwright, write

resource = pytest.importorskip("resource")
MIB = 2**20


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (1024 * MIB,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (120,) * 2)


def axes(*lengths):
    """A variant file, and a requirement that makes each of its keys count."""
    keys = {f"k{axis}": range(length) for axis, length in enumerate(lengths)}
    return {
        "variants": "".join(f"{key}:\n" + "".join(f"  - v{n}\n" for n in values) for key, values in keys.items()),
        "fields": f"""run=[when(key(name).is_("v0"), "x") for name in {list(keys)}]""",
    }


def aliases(count):
    """Each line names the one before it, twice."""
    levels = (f"  k{n + 1}: &a{n + 1}\n    - *a{n}\n    - *a{n}\n" for n in range(count // 2))
    return "pin_run_as_build:\n  k0: &a0 x\n" + "".join(levels)


def nested_list(depth):
    return {"before": f'deep = "x"\nfor _ in range({depth}): deep = [deep]', "fields": "run=deep"}


def patch(size):
    lines = size // 64
    text = f"--- /dev/null\n+++ b/big\n@@ -0,0 +1,{lines} @@\n" + f"+{'x' * 62}\n" * lines
    return {"files": {"patches/0001-big.patch": text}, "patched": True}


def step(size):
    return {
        "fields": 'steps=when(unix, Step("big"))',
        "files": {"recipe/steps/big.sh": f"# {'x' * 61}\n" * (size // 64)},
    }


CASES = {
    "a variant file's size": (["list"], lambda n: {"variants": "k: a\n" + f"# {'x' * 61}\n" * (n // 64)}, 4 * MIB),
    "a script's size": (["generate"], step, 4 * MIB),
    "a patch's size": (["patches", "check", "--source", "recipe/steps"], patch, 16 * MIB),
    "YAML nesting": (["list"], lambda n: {"variants": f"extend_keys: {'[' * n}{']' * n}\n"}, 32),
    "YAML aliases": (["generate"], lambda n: {"variants": aliases(n)}, 200),
    "a model's nesting": (["generate"], nested_list, 64),
    "variants": (["list"], lambda n: axes(100, n // 100), 10_000),
}


def run(folder, name, share):
    verb, make, limit = CASES[name]
    options = make(int(limit * share))
    patched = options.pop("patched", False)
    model = write(small_model(folder, **options), {"recipe/steps/.keep": ""}) / "recipe/model.py"
    if patched:
        model.write_text(model.read_text().replace("Recipe(", 'Recipe(patches=Patch("patches/0001-big.patch"), '))
    return feedwright(*verb, cwd=folder, preexec_fn=capped, expect=None)


@pytest.mark.parametrize("name", CASES)
def test_just_below_a_limit(tmp_path, name):
    done = run(tmp_path, name, 0.9)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("share", [1.1, 10])
def test_past_a_limit(tmp_path, name, share):
    done = run(tmp_path, name, share)
    assert done.returncode in (2, 6), done.stderr
    assert "limit" in done.stdout + done.stderr
